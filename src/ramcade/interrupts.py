"""Stopping on request: SIGTERM and SIGHUP count as Ctrl-C, so that work is saved first."""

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
    """Notes the first signal that asks the program to stop."""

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
    """Only take note of a request to stop, so that the work in hand ends whole. A further Ctrl-C interrupts."""
    request = StopRequest(at_once=False)
    with _handling([signal.SIGINT, *_terminating()], request):
        yield request


def _terminating() -> list[int]:
    """Return the terminating signals, less any that the program ignores, as under `nohup`, or handles itself."""
    handlers = {number: signal.getsignal(number) for number in TERMINATING}
    usual = signal.SIG_DFL, signal.default_int_handler
    return [number for number, handler in handlers.items() if handler in usual or isinstance(handler, StopRequest)]


@contextmanager
def _handling(numbers: Iterable[int], handler: Handler) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()  # no other may set a handler
    before = {number: signal.signal(number, handler) for number in numbers if in_main_thread}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)
