"""The command hands many small sources to forked copies of itself."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

from gputrace.runtime.processes import allow_forking
from support.cli import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason=allow_forking.__doc__)

# Each child writes its process id to a file, and then does what the test asks.
WITH_AN_ACTION_IN_CHILDREN = """
import os, pathlib, signal, time
from gputrace.cli import main
from gputrace.ingest import convert

parent, build = os.getpid(), convert._build
def build_after_the_action(conversion, machine):
    if os.getpid() != parent:
        pathlib.Path(f"child-{{os.getpid()}}").touch()
        {action}
    return build(conversion, machine)
convert._build = build_after_the_action
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.fixture
def ranks(tmp_path):
    folder = tmp_path / "ranks"
    folder.mkdir()
    for rank in range(10):
        events = [
            {"ph": "X", "cat": "kernel", "name": f"k{n % 3}", "ts": 100 * n, "dur": 1 + n + rank}
            for n in range(1, 20)
        ]
        (folder / f"rank-{rank}.json").write_text(json.dumps({"traceEvents": events}))
    return folder


def with_action(action, ranks):
    program = WITH_AN_ACTION_IN_CHILDREN.format(action=action)
    arguments = ["aggregate", "ranks", "-f", "json", "--threads", "2", "--memory-limit", "2GB"]
    ended = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=ranks.parent,
        capture_output=True,
        text=True,
        start_new_session=True,
        timeout=120,
    )
    children = [int(path.name.removeprefix("child-")) for path in ranks.parent.glob("child-*")]
    assert children
    deadline = time.monotonic() + 10
    while any(map(is_running, children)):
        assert time.monotonic() < deadline, "a child outlives the command"
        time.sleep(0.05)
    return ended


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_children_give_the_answer_of_one_thread(ranks):
    forked = with_action("pass", ranks)
    flags = ["-f", "json", "--threads", 1, "--store", "other"]
    alone = run("aggregate", "ranks", *flags, cwd=ranks.parent)
    assert json.loads(forked.stdout) == json.loads(alone.stdout)


def test_a_bad_file_is_named_from_a_child(ranks):
    (ranks / "rank-7.json").write_text('{"traceEvents": [{"ph": "X", "na')
    failed = with_action("pass", ranks)
    assert failed.returncode == 3
    assert "rank-7.json: cut short" in failed.stderr


def test_a_killed_child_is_an_error(ranks):
    failed = with_action("os.kill(os.getpid(), signal.SIGKILL)", ranks)
    assert (failed.returncode, failed.stdout) == (3, "")
    assert "a worker process was killed" in failed.stderr


def test_ctrl_c_stops_the_children_quietly(ranks):
    action = 'conversion.labels[0].endswith("2.json") and os.killpg(0, signal.SIGINT)'
    stopped = with_action(action, ranks)
    assert (stopped.returncode, stopped.stdout, stopped.stderr) == (130, "", "")
    assert not list(ranks.glob(".*staging*"))


def test_children_end_with_a_killed_command(ranks):
    killed = with_action("os.kill(parent, signal.SIGKILL); time.sleep(600)", ranks)
    assert killed.returncode == -signal.SIGKILL
