"""A clean stop on the signals that would otherwise end the process on the spot."""

import signal
from collections.abc import Callable
from typing import Any

_ALWAYS = (signal.SIGINT, signal.SIGTERM)
_UNLESS_IGNORED = (
    *("SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"),
    *("SIGALRM", "SIGVTALRM", "SIGXCPU", "SIGPWR"),
)


class Stopped(KeyboardInterrupt):
    """Raised on a signal. It is no `Exception`, so that a plugin does not swallow it."""


def handle_stop_signals(handler: Callable[[int, Any], object] | signal.Handlers) -> None:
    """Give every such signal this handler. One that `nohup` or the like ignores stays ignored."""
    others = (getattr(signal, name) for name in _UNLESS_IGNORED if hasattr(signal, name))
    for number in (*_ALWAYS, *(n for n in others if signal.getsignal(n) != signal.SIG_IGN)):
        signal.signal(number, handler)


class StopSignals:
    """Turns the first signal into `Stopped` between `arm` and `disarm`."""

    def __init__(self) -> None:
        self._armed = False
        self._waiting: int | None = None

    @property
    def received(self) -> signal.Signals | None:
        """The last signal that has come, armed or not."""
        return signal.Signals(self._waiting) if self._waiting else None

    def install(self) -> None:
        handle_stop_signals(self._handle)

    def arm(self) -> None:
        """Let signals stop the work. One that has come since `install` does so now."""
        self._armed = True
        if self._waiting:
            self._handle(self._waiting, None)

    def disarm(self) -> None:
        """Ignore signals from here on, as stopping would leave it unclear what was published."""
        self._armed = False

    def _handle(self, number: int, _: object) -> None:
        self._waiting = number
        if self._armed:
            self._armed = False
            raise Stopped(signal.Signals(number).name)
