"""Workers: local processes, or those of a Dask cluster."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple, Protocol, TypeVar

import cloudpickle
import loky

from ingest.api.errors import needing_extra
from ingest.pipeline.lookup import FILE_MODULES
from ingest.pipeline.signals import handle_stop_signals

_T = TypeVar("_T")
_R = TypeVar("_R")
# More would wait for the one process that reads and writes.
_MOST_BY_DEFAULT, _MOST_OF_A_CLUSTER = 8, 32


class Pool(Protocol):
    size: int

    def submit(self, function: Callable[[_T], _R], item: _T) -> Callable[[], _R]:
        """Any failure is raised by the call for the result."""

    def close(self) -> None: ...


def usable_cores() -> int:
    """Return how many cores this process may use, within any container's limit."""
    return min(int(loky.cpu_count()), _MOST_BY_DEFAULT)


class LocalPool:
    """Unlike the standard library's, loky's processes do not run the main script again."""

    def __init__(self, workers: int | None) -> None:
        self.size = workers or usable_cores()
        with _safe_path():
            self._processes = loky.ProcessPoolExecutor(
                self.size, initializer=_start_worker, initargs=(os.getpid(),)
            )
            # The first task starts the processes.
            self._processes.submit(int)

    def submit(self, function: Callable[[_T], _R], item: _T) -> Callable[[], _R]:
        return _awaiting(partial(self._processes.submit, function, item), None)

    def close(self) -> None:
        self._processes.shutdown(kill_workers=True)


class DaskPool:
    """Runs tasks on the workers of a Dask cluster."""

    def __init__(self, address: str, timeout: float) -> None:
        with needing_extra("dask"):
            from distributed import Client
        self._address, self._timeout = address, timeout
        self._client: Any = None
        failures: list[Exception] = []

        def connect() -> None:
            try:
                self._client = Client(address, timeout=timeout, set_as_default=False)
            except Exception as error:
                failures.append(error)

        # Dask's own timeout does not cover a peer that accepts the connection and says nothing.
        (thread := threading.Thread(target=connect, daemon=True)).start()
        thread.join(timeout + 1)
        if self._client is None:
            raise failures[0] if failures else TimeoutError(f"{address} does not answer")
        # A cluster that scales on demand has no worker until it has a task.
        self.size = min(max(sum(self._client.nthreads().values()), 2), _MOST_OF_A_CLUSTER)

    def submit(self, function: Callable[[_T], _R], item: _T) -> Callable[[], _R]:
        def send() -> Any:
            task = cloudpickle.dumps(_Call(function, item))
            return self._client.submit(pickle.loads, task, key=f"ingest-{os.urandom(12).hex()}")

        wait = _awaiting(send, self._timeout)

        def result() -> Any:
            try:
                return wait()
            except TimeoutError:
                late = f"no worker of {self._address} has answered in {self._timeout:g} s"
                raise TimeoutError(late) from None

        return result

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(self._timeout)


class _Call(NamedTuple):
    """Unpickling makes the call. So the scheduler sees only bytes, and needs none of our code."""

    function: Callable[[Any], Any]
    item: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_same_release, (_releases(), self.function, self.item)


def _awaiting(submit: Callable[[], Any], timeout: float | None) -> Callable[[], Any]:
    try:
        return partial(submit().result, timeout)
    except Exception as error:
        return partial(_raise, error)


def send_plugins_whole() -> None:
    """A worker cannot import a one-file plugin."""
    for name, module in [*sys.modules.items()]:
        if name.startswith(FILE_MODULES):
            cloudpickle.register_pickle_by_value(module)


@contextmanager
def _safe_path() -> Iterator[None]:
    """Or a new process would take a `queue.py` in the working directory for the standard one."""
    given = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if not given:
            del os.environ["PYTHONSAFEPATH"]


def _raise(error: Exception) -> None:
    raise error


@cache
def _releases() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("ingest", "sqlglot"))


def _on_same_release(releases: str, function: Callable[[_T], _R], item: _T) -> _R:
    if releases != _releases():
        raise RuntimeError(f"a worker has {_releases()}, and this run has {releases}")
    return function(item)


def _start_worker(parent: int) -> None:
    # A terminal or a service manager signals the whole group, and the run decides how to stop.
    handle_stop_signals(signal.SIG_IGN)
    gc.set_threshold(100_000)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
