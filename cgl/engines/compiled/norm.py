"""Batch normalisation, as torch's BatchNorm1d with its default momentum and epsilon."""

from typing import NamedTuple

from numpy import ndarray

from cgl.engines.compiled.batch import Work, take
from cgl.engines.compiled.simd import LANES, add_to, kernel, load, splat, sqrt, store

_MOMENTUM, _EPSILON = 0.1, 1e-5


class Norm(NamedTuple):
    """The running statistics sit among the weights; with no gradient, Adam leaves them alone."""

    scale: ndarray
    shift: ndarray
    mean: ndarray
    variance: ndarray
    batches: ndarray


@kernel
def uses_batch_statistics(z: ndarray, work: Work) -> bool:
    return work.training and len(z) > 1


@kernel
def normalise(z: ndarray, w: Norm, work: Work) -> tuple[ndarray, ndarray]:
    """γ ẑ + β, and 1/σ. Overwrites z with ẑ = (z − μ) / σ."""
    n, live = len(z), uses_batch_statistics(z, work)
    out, inverse = take(work, n, z.shape[1]), take(work, 1, z.shape[1])
    for c in range(0, z.shape[1], LANES):
        mean, variance = load(w.mean, 0, c), load(w.variance, 0, c)
        if live:
            first, sums, squares = load(z, 0, c), splat(0.0), splat(0.0)
            for i in range(n):
                sums += load(z, i, c) - first  # equal rows then have exactly their own mean
            centre = first + sums / n
            for i in range(n):
                deviation = load(z, i, c) - centre
                squares += deviation * deviation
            add_to(w.mean, 0, c, _MOMENTUM * (centre - mean))
            add_to(w.variance, 0, c, _MOMENTUM * (squares / (n - 1) - variance))
            mean, variance = centre, squares / n
        factor = 1 / sqrt(variance + _EPSILON)
        scale, shift = load(w.scale, 0, c), load(w.shift, 0, c)
        store(inverse, 0, c, factor)
        for i in range(n):
            unit = (load(z, i, c) - mean) * factor
            store(z, i, c, unit)
            store(out, i, c, unit * scale + shift)
    w.batches[0, 0] += live
    return out, inverse


@kernel
def normalise_back(
    unit: ndarray, inverse: ndarray, w: Norm, dw: Norm, g: ndarray, work: Work
) -> None:
    """g ← γ/σ · (g − mean(g) − ẑ mean(g ẑ)); with running statistics, γ/σ · g."""
    share = uses_batch_statistics(unit, work) / len(g)
    for c in range(0, g.shape[1], LANES):
        dshift, dscale = splat(0.0), splat(0.0)
        for i in range(len(g)):
            dshift += load(g, i, c)
            dscale += load(g, i, c) * load(unit, i, c)
        add_to(dw.shift, 0, c, dshift)
        add_to(dw.scale, 0, c, dscale)
        factor, offset, tilt = (
            load(w.scale, 0, c) * load(inverse, 0, c),
            dshift * share,
            dscale * share,
        )
        for i in range(len(g)):
            store(g, i, c, factor * (load(g, i, c) - offset - load(unit, i, c) * tilt))
