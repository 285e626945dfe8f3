"""Engines train a model on one set of samples: `torch` anywhere, `compiled` on CPU kernels."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from cgl.engines.graph_batches import GraphEngine
from cgl.engines.graphed import GraphedEngine
from cgl.engines.lean import make_lean
from cgl.engines.node_batches import NodeEngine
from cgl.lesson import Engine, State
from cgl.models import build_model
from cgl.settings import Settings

# For `deterministic`. cuBLAS reads it once, and a worker's first trial may not be such a one.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


def engine_for(
    settings: Settings, state: State, features: int, classes: int, device: str
) -> Callable[..., Engine]:
    """A function that readies samples for the settled engine, and for weights like `state`."""
    if settings.on_torch:
        model: Any = build_model(settings, features, classes).to(device)
        if settings.gnn not in settings.plugins:  # a user's model runs just as it is written
            make_lean(model)
        kind = GraphedEngine if settings.engine == "graphed" else GraphEngine
        return partial(NodeEngine if settings.benchmark == "nodes" else kind, model, settings)
    # Numba takes a second and 100 MB to import, which a torch trial can do without.
    from cgl.engines.compiled import CompiledEngine, CompiledModel

    return partial(CompiledEngine, CompiledModel(settings, state, classes), settings)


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
        with threadpool_limits(1):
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
