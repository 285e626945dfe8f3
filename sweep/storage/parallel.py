"""Spread the reading and the reporting of a large sweep over the machine's cores."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

T = TypeVar("T")
_MOST_PROCESSES = 8
_jobs: Sequence[Callable[[], object]] = ()  # of a forked process


def in_parallel(jobs: Sequence[Callable[[], T]], processes: int) -> list[T]:
    """What each job returns, in order. They run in so many forked processes at most.

    A forked process has the imports and the data already, where a fresh one would take longer to
    start than most jobs take. Forking is safe on Linux alone, so elsewhere the jobs run here. What
    a job returns must be fit to pickle, and whatever else it changes may be lost.
    """
    processes = min(processes, len(jobs), _cores(), _MOST_PROCESSES)
    if processes < 2 or multiprocessing.current_process().daemon:  # which may have no children
        return [job() for job in jobs]
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _begin, (jobs,))
    try:
        # Python warns if any thread exists, as NumPy's and Arrow's idle ones do.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            results = pool.map(_run, range(len(jobs)))
        return list(results)  # type: ignore[arg-type]
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def _begin(jobs: Sequence[Callable[[], object]]) -> None:
    global _jobs
    _jobs = jobs
    gc.freeze()  # or each collection would scan, and so copy, all that the parent holds
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(number: int) -> object:
    return _jobs[number]()
