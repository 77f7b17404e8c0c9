"""Running the command as a user does."""

import json
import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "gputrace"]


def run(*arguments, status=0, env=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    environment = os.environ | (env or {})
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def reports(*arguments, **options):
    return json.loads(run(*arguments, "-f", "json", **options).stdout)["reports"]
