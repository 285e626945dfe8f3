"""What both engines need for the term `Projection`: its memories, and its quadratic programme."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from cgl.api.backend import current_backend
from cgl.api.terms import Projection
from cgl.engines.known_classes import require_known

_RIDGE = 0.001


def memories_of(
    projection: Projection, known: np.ndarray | None, in_torch: bool
) -> Iterator[tuple[Any, Sequence[int] | None]]:
    """The engine and the classes of each memory. It is a new one, which has sampled nothing yet."""
    for number, samples in enumerate(projection.memories):
        if known is not None:
            require_known(np.unique(samples.labels), known, "memories of the projection")
        engine = current_backend().prepared(samples[:], in_torch).engine
        yield engine, projection.classes[number] if projection.classes else None


def renewals(projection: Projection, steps_per_epoch: int) -> Iterator[bool]:
    """For each step, whether it takes the memories' gradients anew."""
    return cycle([True] + [not projection.by_epoch] * (steps_per_epoch - 1))


def multipliers(
    agreement: np.ndarray, gram: Callable[[], np.ndarray], margin: float
) -> np.ndarray | None:
    """v, from Gg and GGᵀ. It is None if the gradient stays as it is."""
    from scipy.optimize import nnls

    if not np.isfinite(agreement).all() or (agreement >= 0).all():  # the engine reports divergence
        return None
    # With P = Q Λ Qᵀ and v = margin + u, it is the least squares of Λ^½ Qᵀ v + Λ^-½ Qᵀ Gg, u ≥ 0.
    values, vectors = np.linalg.eigh(gram())
    roots = np.sqrt(np.maximum(values, 0) + _RIDGE)
    factor = roots[:, None] * vectors.T
    wanted = -(vectors.T @ agreement) / roots - margin * factor.sum(axis=1)
    return margin + nnls(factor, wanted, maxiter=100 * len(roots))[0]
