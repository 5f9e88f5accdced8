"""Tells a program of the server's own user from a proxy, whose requests can look the same."""

import ipaddress
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

Address = tuple[str, int]

_REMEMBERED_SECONDS = 1
_REMEMBERED_PROCESSES = 8


def is_loopback(host: str) -> bool:
    """Return whether a host name or address means this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


class _Answer(NamedTuple):
    client: Address
    is_own: bool
    until: float


class LocalPrograms:
    """Asks the system which process is at the other end of a connection."""

    def __init__(self) -> None:
        self._user = psutil.Process().username()
        self._recent_pids: list[int] = []
        self._answers: dict[Address, _Answer] = {}
        """So that a busy connection is not looked up for each request."""
        self._lock = threading.Lock()

    def is_own(self, client: Address, server: Address) -> bool:
        """Return whether a connection is from the user's program, which passes nobody else on."""
        known = self._answers.get(client)
        # Each connection has one such object. An equal one may be the next program's on that port.
        if known and known.client is client and known.until > time.monotonic():
            return known.is_own
        with self._lock:
            is_own, now = self._look_up(client, server), time.monotonic()
            answers = {key: each for key, each in self._answers.items() if each.until > now}
            self._answers = answers | {client: _Answer(client, is_own, now + _REMEMBERED_SECONDS)}
        return is_own

    def _look_up(self, client: Address, server: Address) -> bool:
        ends = _plain(client), _plain(server)
        for process in self._processes():
            sockets = _sockets_of(process)
            if any(s.raddr and (_plain(s.laddr), _plain(s.raddr)) == ends for s in sockets):
                others = (pid for pid in self._recent_pids if pid != process.pid)
                self._recent_pids = [process.pid, *others][:_REMEMBERED_PROCESSES]
                return not _serves_the_network(process, sockets, ends[1])
        return False

    def _processes(self) -> Iterator[psutil.Process]:
        """Yield the user's processes, the likeliest first: recent clients, and then the newest."""
        for pid in _likeliest_first(self._recent_pids):
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).username() == self._user:
                    yield process


def _likeliest_first(recent: list[int]) -> Iterator[int]:
    yield from recent
    yield from sorted({*psutil.pids()} - {*recent}, reverse=True)


def _serves_the_network(process: psutil.Process, sockets: list[Any], server: Address) -> bool:
    """Return whether a process listens beyond loopback, or has a caller of a parent that does."""
    if _ports_on_the_network(sockets):
        return True
    # A proxy such as socat forks for each caller, and only the parent keeps listening.
    ports = {s.laddr.port for s in sockets if s.raddr and _plain(s.raddr) != server}
    try:
        parent = process.parent() if ports else None
    except psutil.Error:
        return True
    return parent is not None and bool(ports & _ports_on_the_network(_sockets_of(parent)))


def _sockets_of(process: psutil.Process) -> list[Any]:
    try:
        return list(process.net_connections("tcp"))
    except psutil.Error:
        return []


def _ports_on_the_network(sockets: list[Any]) -> set[int]:
    listening = (_plain(s.laddr) for s in sockets if s.status == psutil.CONN_LISTEN)
    return {port for ip, port in listening if not is_loopback(ip)}


def _plain(address: Address) -> Address:
    # Java's sockets are IPv6 ones, whatever they connect to.
    ip, port = address
    return ip.removeprefix("::ffff:") if "." in ip else ip, port
