"""The numerical modes that a trial runs in."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch
from threadpoolctl import ThreadpoolController

# For `deterministic`. cuBLAS reads it once, and a worker's first trial may not be such a one.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


@lru_cache(maxsize=1)
def _thread_pools(modules_imported: int) -> ThreadpoolController:
    """Finding them takes longer than a short stage, and only an import can bring a new one."""
    return ThreadpoolController()


@contextmanager
def one_fast_thread() -> Iterator[None]:
    """Use one thread, so that results repeat, and flush denormal numbers to zero.

    Saturated softmaxes and Adam's moments are full of denormals, on which many CPUs are slow.
    The mode belongs to the thread, so it serves the compiled kernels too.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


@contextmanager
def deterministic(wanted: bool) -> Iterator[None]:
    """If `wanted`, use torch's slower kernels that add in a fixed order on a GPU too."""
    before = torch.are_deterministic_algorithms_enabled()
    if switch := wanted and not before:
        torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        if switch:
            torch.use_deterministic_algorithms(False)
