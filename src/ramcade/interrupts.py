"""Graceful shutdown: SIGTERM and SIGHUP are handled as Ctrl-C is, so that work is saved first."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], None]

TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """Raised for SIGTERM or SIGHUP. Whatever handles Ctrl-C handles it too."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


class StopRequest:
    """A signal handler that records the first request to stop, and raises it if `at_once`."""

    def __init__(self, at_once: bool) -> None:
        self._at_once = at_once
        self.interrupt: KeyboardInterrupt | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.interrupt is None:
            self.interrupt = KeyboardInterrupt() if number == signal.SIGINT else Terminated(number)
            if self._at_once:
                raise self.interrupt
        elif number == signal.SIGINT:  # The others often come twice: to the process, and to its group.
            raise KeyboardInterrupt


def exit_status(interrupt: KeyboardInterrupt) -> int:
    """Return 128 plus the signal's number, as a shell does."""
    return 128 + (interrupt.number if isinstance(interrupt, Terminated) else signal.SIGINT.value)


@contextmanager
def terminating_as_interrupt() -> Iterator[None]:
    """Raise `Terminated` at the first SIGTERM or SIGHUP."""
    with _handling(_terminating(), StopRequest(at_once=True)):
        yield


@contextmanager
def deferred_interrupt() -> Iterator[StopRequest]:
    """Record a request to stop without raising, so that the current step finishes. A second Ctrl-C interrupts."""
    request = StopRequest(at_once=False)
    with _handling([signal.SIGINT, *_terminating()], request):
        yield request


def _terminating() -> list[int]:
    """Return the terminating signals, less any that the program ignores, as under `nohup`, or handles itself."""
    handlers = {number: signal.getsignal(number) for number in TERMINATING}
    defaults = signal.SIG_DFL, signal.default_int_handler
    return [number for number, handler in handlers.items() if handler in defaults or isinstance(handler, StopRequest)]


@contextmanager
def _handling(numbers: Iterable[int], handler: Handler) -> Iterator[None]:
    """Install a handler for these signals, and restore the previous ones on exit."""
    previous = {}
    if threading.current_thread() is threading.main_thread():  # No other thread may set a handler.
        previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)
