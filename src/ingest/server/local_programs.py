"""Tells a program of the server's own user from a proxy, whose requests can look the same."""

import ipaddress
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import psutil

Address = tuple[str, int]

_REMEMBERED_SECONDS = 1


class LocalPrograms:
    """Asks the system which process is at the other end of a connection."""

    def __init__(self) -> None:
        self._user = psutil.Process().username()
        self._last_pid = os.getpid()
        self._admitted: dict[Address, float] = {}
        """When each client was last found, so that a busy connection is not looked up each time."""

    def is_own(self, client: Address, port: int) -> bool:
        """Return whether a client of this port is the user's program, and passes nobody else on.

        A program that listens on the network may be doing that.
        """
        since = time.monotonic() - _REMEMBERED_SECONDS
        if self._admitted.get(client, since) > since:
            return True
        for process in self._processes():
            with suppress(psutil.Error):
                sockets = process.net_connections("tcp")
                if any(_is_between(each, client[1], port) for each in sockets):
                    if any(map(_listens_outside, sockets)):
                        return False
                    recent = {a: at for a, at in self._admitted.copy().items() if at > since}
                    self._admitted = recent | {client: time.monotonic()}
                    self._last_pid = process.pid
                    return True
        return False

    def _processes(self) -> Iterator[psutil.Process]:
        """Yield the user's processes, the likeliest first: the last client, and then the newest."""
        for pid in chain([self._last_pid], sorted(psutil.pids(), reverse=True)):
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).username() == self._user:
                    yield process


def _is_between(socket: Any, own_port: int, other_port: int) -> bool:
    if not socket.raddr or (socket.laddr.port, socket.raddr.port) != (own_port, other_port):
        return False
    return _is_loopback(socket.raddr.ip)


def _listens_outside(socket: Any) -> bool:
    return bool(socket.status == psutil.CONN_LISTEN) and not _is_loopback(socket.laddr.ip)


def _is_loopback(ip: str) -> bool:
    # Java's sockets are IPv6 ones, whatever they connect to.
    return ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback
