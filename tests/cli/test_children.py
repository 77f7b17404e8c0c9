"""The command hands many sources, or the reading of one, to forked copies of itself."""

import json
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from gputrace.cli.status import Status
from gputrace.runtime.processes import allow_forking
from support.cli import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason=allow_forking.__doc__)

# Each child writes its process id to a file, and then does what the test asks.
# With one thread there is no child, and the command does so.
WITH_AN_ACTION_IN_CHILDREN = """
import os, pathlib, signal, subprocess, time
from gputrace.cli import main
from gputrace.execution import reduce, runners
from gputrace.ingest import convert
from gputrace.runtime import spill

convert.has_compiled_before = runners.has_compiled_before = lambda: True
if {count_as_large}:
    convert._SMALL_BYTES = reduce.WORTH_A_THREAD = runners.EVENTS_WORTH_FORKING = 0
    spill.HELD_BYTES = 0
parent, fill_store = os.getpid(), convert.fill_store
def fill_after_the_action(store, *arguments):
    if os.getpid() != parent or {is_alone}:
        pathlib.Path(f"child-{{os.getpid()}}").touch()
        {action}
    return fill_store(store, *arguments)
convert.fill_store = fill_after_the_action
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
INTERRUPT_ALL = 'store.manifest.path.endswith("2.json") and os.killpg(0, signal.SIGINT)'
FEW = range(2, 5)
"""So many ranks count as large."""


@pytest.fixture(params=[range(10), FEW, range(2, 3)], ids=["many", "few large", "one"])
def ranks(request, tmp_path):
    folder = tmp_path / "ranks"
    folder.mkdir()
    for rank in request.param:
        events = [
            {"ph": "X", "cat": "kernel", "name": f"k{n % 3}", "ts": 100 * n, "dur": 1 + n + rank}
            for n in range(1, 20)
        ]
        (folder / f"rank-{rank}.json").write_text(json.dumps({"traceEvents": events}))
    return folder


def with_action(action, ranks, threads=2):
    program = WITH_AN_ACTION_IN_CHILDREN.format(
        action=action,
        is_alone=threads == 1,
        count_as_large=len(list(ranks.glob("*.json"))) == len(FEW),
    )
    arguments = ["aggregate", "ranks", "-f", "json", "--memory-limit", "2GB"]
    arguments += ["--threads", str(threads)]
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
    (ranks / "rank-2.json").write_text('{"traceEvents": [{"ph": "X", "na')
    failed = with_action("pass", ranks)
    assert failed.returncode == 3
    assert "rank-2.json: cut short" in failed.stderr


def test_a_killed_child_is_an_error(ranks):
    failed = with_action("os.kill(os.getpid(), signal.SIGKILL)", ranks)
    assert (failed.returncode, failed.stdout) == (3, "")
    assert "a worker process was killed" in failed.stderr


def test_ctrl_c_stops_the_children_quietly(ranks):
    stopped = with_action(INTERRUPT_ALL, ranks)
    assert (stopped.returncode, stopped.stdout, stopped.stderr) == (130, "", "")
    assert not list(ranks.glob(".*staging*"))


def test_children_end_with_a_killed_command(ranks):
    killed = with_action("os.kill(parent, signal.SIGKILL); time.sleep(600)", ranks)
    assert killed.returncode == -signal.SIGKILL


few_large = pytest.mark.parametrize("ranks", [FEW], indirect=True)


@few_large
def test_ctrl_c_stops_long_reads_and_leaves_nothing(ranks):
    read_for_ever = "[(arguments[-1].progress('', 0, 0), time.sleep(0.01)) for _ in range(60_000)]"
    stopped = with_action(f"{INTERRUPT_ALL}; {read_for_ever}", ranks)
    assert (stopped.returncode, stopped.stdout, stopped.stderr) == (130, "", "")
    assert not list(ranks.glob(".*staging*"))


@few_large
def test_ctrl_c_stops_the_program_that_a_child_waits_for(ranks):
    program = "subprocess.run(['sh', '-c', 'kill -INT 0; exec sleep 600'])"
    stopped = with_action(f'store.manifest.path.endswith("2.json") and {program}', ranks)
    assert (stopped.returncode, stopped.stdout, stopped.stderr) == (130, "", "")


only_one = pytest.mark.parametrize("ranks", [range(2, 3)], indirect=True)


@only_one
def test_a_terminated_command_ends_the_program_that_its_reader_started(ranks):
    script = "echo > child-$$; kill -TERM {parent}; exec sleep 600"
    stopped = with_action(f'subprocess.run(["sh", "-c", f"{script}"])', ranks)
    assert (stopped.returncode, stopped.stdout, stopped.stderr) == (143, "", "")
    assert [path.name for path in ranks.iterdir()] == ["rank-2.json"]


START_A_PROGRAM = "open(f\"child-{subprocess.Popen(['sleep', '600']).pid}\", \"w\").close()"


@only_one
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_program_that_the_child_does_not_wait_for_yet_ends_too(ranks, number, status):
    stopped = with_action(f"{START_A_PROGRAM}; os.kill(parent, {number}); time.sleep(600)", ranks)
    assert (stopped.returncode, stopped.stderr) == (status, "")


@only_one
def test_a_program_that_the_command_does_not_wait_for_yet_ends_too(ranks):
    action = f"{START_A_PROGRAM}; os.kill(parent, signal.SIGTERM); time.sleep(600)"
    stopped = with_action(action, ranks, threads=1)
    assert (stopped.returncode, stopped.stderr) == (143, "")


@only_one
def test_an_interrupt_that_lands_in_a_finaliser_is_not_lost(ranks):
    dropped = "type('Dropped', (), {'__del__': lambda _: signal.raise_signal(signal.SIGTERM)})()"
    stopped = with_action(f"{dropped}; time.sleep(600)", ranks, threads=1)
    assert (stopped.returncode, stopped.stdout, stopped.stderr) == (143, "", "")


@only_one
def test_an_interrupt_waits_for_the_end_of_an_import(ranks):
    library = "import signal\nsignal.raise_signal(signal.SIGTERM)\nopen('loaded', 'w').close()"
    (ranks.parent / "library.py").write_text(library)
    stopped = with_action("import library; time.sleep(600)", ranks, threads=1)
    assert (stopped.returncode, stopped.stdout, stopped.stderr) == (143, "", "")
    assert (ranks.parent / "loaded").exists()


@only_one
def test_an_interrupt_of_the_child_alone_is_an_error(ranks):
    failed = with_action("os.kill(os.getpid(), signal.SIGINT); time.sleep(600)", ranks)
    assert (failed.returncode, failed.stdout) == (3, "")
    assert "a worker process was killed" in failed.stderr


@only_one
def test_a_fault_in_the_child_is_shown_with_its_place(ranks):
    failed = with_action("raise type('Unpicklable', (Exception,), {})('oops')", ranks)
    assert failed.returncode == Status.OUR_FAULT
    assert "Unpicklable: oops" in failed.stderr
    assert "in fill_after_the_action" in failed.stderr


def test_what_a_reader_prints_stays_out_of_the_answer(ranks):
    ended = with_action("print('said by a plug-in')", ranks)
    assert json.loads(ended.stdout)["reports"]
    assert "said by a plug-in" in ended.stderr


@only_one
def test_the_progress_of_the_child_reaches_the_command(ranks):
    ended = with_action(
        "arguments[-1].progress('compiling kernels, once after installing', 0, 0)", ranks
    )
    assert ended.stderr.count("compiling kernels") == 1


@only_one
def test_a_store_that_a_child_finds_damaged_is_rebuilt(ranks):
    program = "from gputrace.cli import main; from gputrace.ingest import convert; "
    program += "convert._LARGE_STORE_BYTES = 0; main()"
    command = [sys.executable, "-c", program, "aggregate", "ranks", "-f", "json", "--store", "kept"]
    command += ["--threads", "2", "--memory-limit", "2GB"]
    answer = partial(subprocess.check_output, command, cwd=ranks.parent, timeout=120)
    first = answer()
    assert answer() == first
    (part,) = ranks.parent.glob("kept/*/ops.*.parquet")
    whole = part.read_bytes()
    part.write_bytes(whole[:-1])
    assert answer() == first
    assert part.read_bytes() == whole


WITHOUT_THREADS = """
import threading
from gputrace.cli import main

def refuse(thread):
    raise RuntimeError("can't start new thread")
threading.Thread.start = refuse
main()
"""


def test_where_no_thread_can_start_the_message_says_so_and_its_advice_works(ranks):
    command = [sys.executable, "-c", WITHOUT_THREADS, "aggregate", "ranks", "--memory-limit", "2GB"]
    start = partial(subprocess.run, cwd=ranks.parent, capture_output=True, text=True, timeout=120)
    failed = start([*command, "--threads", "2"])
    assert (failed.returncode, failed.stdout) == (3, "")
    assert "cannot be started (can't start new thread); try --threads 1" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert start([*command, "--threads", "1"]).returncode == 0
