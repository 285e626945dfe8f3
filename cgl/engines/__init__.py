"""Engines train a model on one set of samples: `torch` anywhere, `compiled` on CPU kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch

from cgl.engines.lean import make_lean
from cgl.engines.pytorch import TorchEngine
from cgl.graphs import Graphs
from cgl.lesson import Engine, State
from cgl.models import build_model
from cgl.settings import Settings


def engine_for(
    settings: Settings, state: State, features: int, classes: int, device: str
) -> Callable[[Graphs], Engine]:
    """A function that readies samples for the settled engine, and for weights like `state`."""
    if settings.engine == "torch":
        model = make_lean(build_model(settings, features, classes).to(device))
        return partial(TorchEngine, model, settings)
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
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
