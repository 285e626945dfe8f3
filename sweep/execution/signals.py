"""Ctrl-C and SIGTERM, heard at moments when stopping is safe."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Stopped(KeyboardInterrupt):
    """The user, or a batch system, asked for the end."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


def stop(number: int, frame: Any) -> None:
    """A signal handler."""
    raise Stopped(number)


@contextmanager
def _handled(handler: Any) -> Iterator[None]:
    """Use this handler within the block, and the present ones again after it."""
    main = threading.current_thread() is threading.main_thread()  # no other may set handlers
    before = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if main}
    for number in before:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier or signal.SIG_DFL)


@contextmanager
def deferred() -> Iterator[Callable[[], None]]:
    """Hold signals back until the block calls what this yields, or ends."""
    heard: list[int] = []

    def check() -> None:
        if heard:
            raise Stopped(heard[0])

    with _handled(lambda number, frame: heard.append(number)):
        try:
            yield check
        finally:
            check()  # also in place of an error, which the same signal may have caused in Ray


@contextmanager
def interruptible() -> Iterator[None]:
    """A signal stops the block at once, and again at its end if the block has caught that."""
    heard: list[int] = []

    def hear(number: int, frame: Any) -> None:
        heard.append(number)
        raise Stopped(number)

    with _handled(hear):
        try:
            yield
        finally:
            if heard:
                raise Stopped(heard[0])
