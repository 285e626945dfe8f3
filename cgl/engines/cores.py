"""The cores of the trial that is running. Only large calls to compiled kernels use several."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_THREADS: ContextVar[Executor | None] = ContextVar("threads", default=None)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Give the block this many threads, which flush denormal numbers as `one_fast_thread` does."""
    with ThreadPoolExecutor(count, "kernels", torch.set_flush_denormal, (True,)) as threads:
        token = _THREADS.set(threads if count > 1 else None)
        try:
            yield
        finally:
            _THREADS.reset(token)


def trial_threads() -> Executor | None:
    """None on a single core."""
    return _THREADS.get()
