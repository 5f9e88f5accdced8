"""Imports the modules that its arguments name, and then runs each request in a fork.

A request is a line of JSON from forks.py, and the reply is the fork's exit code. It uses only the
standard library, so that it runs in any environment.
"""

import gc
import importlib
import json
import os
import runpy
import sys
import tempfile


def serve():
    """Answer requests until the input ends. Only a fork returns, with its request."""
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def run(arguments, cwd, env, streams):
    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    tempfile.tempdir = None
    if arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


gc.set_threshold(100_000)
for name in sys.argv[1:]:
    importlib.import_module(name)
# A fork would copy every page of memory that the collector visits.
gc.freeze()
run(**serve())
