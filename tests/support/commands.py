"""Running other programs."""

import os
import subprocess
import sys

from .needs import tool

WITH_MCLDSL = {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])}


def run(program, *args, cwd=None, **environment):
    """The output of a program that must succeed. A bare name is a tool that the machine may lack."""
    path = str(program) if os.sep in str(program) else tool(program)
    done = subprocess.run(
        [path, *args], cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]
    return done.stdout
