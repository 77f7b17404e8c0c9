"""Running the command: in this process, or as a user does where the process is the point."""

import io
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

from gputrace import cli

COMMAND = [sys.executable, "-m", "gputrace"]


class _Terminal(io.StringIO):
    def isatty(self):
        return True


def run(*arguments, status=0, env=None, cwd=".", on_terminal=False):
    """Without the start of an interpreter and its imports, which is most of a small run."""
    arguments = ["gputrace", *map(str, arguments)]
    stream = _Terminal if on_terminal else io.StringIO
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        stack.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        stack.enter_context(patch.object(sys, "argv", arguments))
        stack.enter_context(patch.object(sys, "meta_path", list(sys.meta_path)))
        stack.enter_context(patch.dict(os.environ, env or {}))
        stack.enter_context(chdir(cwd))
        stdout = stack.enter_context(redirect_stdout(stream()))
        stderr = stack.enter_context(redirect_stderr(stream()))
        code = cli._run()
    done = subprocess.CompletedProcess(arguments, code, stdout.getvalue(), stderr.getvalue())
    return _checked(done, status)


def run_process(*arguments, status=0, env=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    environment = os.environ | (env or {})
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    return _checked(done, status)


def reports(*arguments, run=run, **options):
    return json.loads(run(*arguments, "-f", "json", **options).stdout)["reports"]


def _checked(done, status):
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done
