"""The process that runs one recipe of a project. `running.py` starts it."""

import gc
import importlib
import json
import os
import pickle
import signal
import sys
import threading
import time
from typing import BinaryIO

from ingest.pipeline.project.fork_server import serve
from ingest.pipeline.signals import StopSignals, handle_stop_signals

SECONDS_TO_STOP = 10
"""How long a recipe has after SIGTERM, before it is killed."""
# What most recipes need. None of them may start a thread, which a fork would lose.
_PRELOADED = ("ingest.pipeline.project.job", "ingest.sinks.catalog", "ingest.sources.sql.source")


def main(channel: int) -> None:
    """Fork for each job: read it from one descriptor, run it, and write its result to another."""
    signals = StopSignals()
    signals.install()
    gc.set_threshold(100_000)
    for name in _PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    requests, results = serve(channel)
    for descriptor in (requests, results):
        os.set_inheritable(descriptor, False)
    # Unbuffered, as a thread that waits in a buffered file would hold up the exit.
    parent = os.fdopen(requests, "rb", buffering=0, closefd=False)
    with os.fdopen(requests, "rb", closefd=False) as file:
        sys.path[:] = pickle.load(file)
        job = pickle.load(file)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    result = job.run(signals)
    handle_stop_signals(signal.SIG_IGN)
    with os.fdopen(results, "w") as output:
        json.dump({name: getattr(result, name) for name in result.__struct_fields__}, output)
    gc.freeze()


def _end_with(parent: BinaryIO) -> None:
    """Stop when the project's process is gone, even if that was killed."""
    parent.read()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(SECONDS_TO_STOP)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]))
