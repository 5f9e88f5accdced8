"""Forks the recipes' processes from one that has done their imports, most of a short run's time.

The fork server of `multiprocessing` would outlive the project, with the environment that it first
had, and would be in the process group that a terminal signals.
"""

import errno
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

# A request is a child's id, answered with its exit code, or `_FORK`, answered with a new id.
_NUMBER = struct.Struct("i")
_FORK, _RUNNING = 0, 256
_MAX_DESCRIPTORS = 8


class ForkServer:
    """Runs a module that calls `serve`, and asks it for processes. It starts at the first one."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def fork(self, descriptors: Sequence[int]) -> int:
        """Return the id of a new process in a session of its own, or raise an `OSError`."""
        self._server = self._server or self._start()
        if (pid := self._ask(_FORK, descriptors)) < 0:
            raise OSError(-pid, os.strerror(-pid))
        return pid

    def poll(self, pid: int) -> int | None:
        """Return a process's exit code, once, or None while it runs. A signal's is negative."""
        try:
            code = self._ask(pid)
        except OSError:
            # Nobody could tell its end any more.
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            return -signal.SIGKILL
        return None if code == _RUNNING else code

    def close(self) -> None:
        """End the server."""
        if self._server:
            process, channel = self._server
            self._server = None
            channel.close()
            process.kill()
            process.wait()

    def _start(self) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        ours, theirs = socket.socketpair()
        with theirs:
            # With -P, a `queue.py` in the working directory is not taken for the standard one.
            command = [sys.executable, "-P", "-m", self._module, str(theirs.fileno())]
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        return process, ours

    def _ask(self, number: int, descriptors: Sequence[int] = ()) -> int:
        with suppress(ConnectionError, struct.error):
            if self._server:
                _, channel = self._server
                socket.send_fds(channel, [_NUMBER.pack(number)], descriptors)
                return int(_NUMBER.unpack(channel.recv(_NUMBER.size))[0])
        self.close()
        raise OSError(errno.ECHILD, "the process that starts it has ended")


def serve(descriptor: int) -> list[int]:
    """Answer a `ForkServer` until it is gone. It returns only in a child, with its descriptors."""
    with socket.socket(fileno=descriptor) as channel, suppress(ConnectionError):
        while True:
            request, descriptors, _, _ = socket.recv_fds(channel, _NUMBER.size, _MAX_DESCRIPTORS)
            if not request:
                break
            (pid,) = _NUMBER.unpack(request)
            answer = _fork() if pid == _FORK else _exit_code(pid)
            if pid == _FORK and answer == 0:
                os.setsid()
                return descriptors
            for each in descriptors:
                os.close(each)
            channel.sendall(_NUMBER.pack(answer))
    sys.exit()


def _fork() -> int:
    try:
        return os.fork()
    except OSError as error:
        return -(error.errno or errno.EAGAIN)


def _exit_code(pid: int) -> int:
    ended, status = os.waitpid(pid, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else _RUNNING
