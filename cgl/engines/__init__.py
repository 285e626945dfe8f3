"""Engines train a model on one set of samples: `torch` anywhere, `compiled` on CPU kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from cgl.engines.graph_batches import GraphEngine
from cgl.engines.lean import make_lean
from cgl.engines.node_batches import NodeEngine
from cgl.lesson import Engine, State
from cgl.models import build_model
from cgl.settings import Settings


def engine_for(
    settings: Settings, state: State, features: int, classes: int, device: str
) -> Callable[..., Engine]:
    """A function that readies samples for the settled engine, and for weights like `state`."""
    if settings.engine == "torch":
        model: Any = make_lean(build_model(settings, features, classes).to(device))
        return partial(
            NodeEngine if settings.benchmark == "nodes" else GraphEngine, model, settings
        )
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
