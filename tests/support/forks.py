"""Runs Python programs in forks of a process that has done their slow imports already."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

_SERVER = Path(__file__).with_name("fork_server.py")
_STREAMS = ("stdin", "stdout", "stderr")


@contextmanager
def forking(python, modules, **options):
    """Yield a function like `subprocess.run`, for a script, or `-c` and code, and arguments."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-P", _SERVER, *modules], **pipes, **options) as server:

        def run(arguments, cwd, env):
            with tempfile.TemporaryDirectory() as folder:
                _, stdout, stderr = streams = [Path(folder, name) for name in _STREAMS]
                request = {"arguments": arguments, "cwd": cwd, "env": env, "streams": streams}
                print(json.dumps(request, default=os.fspath), file=server.stdin, flush=True)
                code = int(server.stdout.readline())
                return subprocess.CompletedProcess(
                    arguments, code, stdout.read_text(), stderr.read_text()
                )

        yield run
