"""Torch's LayerNorm and BatchNorm1d, with their default epsilon and momentum.

Both overwrite z with ẑ = (z − μ) / σ, and give γ ẑ + β. The conventions of `row_kernels` hold.
"""

from typing import NamedTuple

import numpy as np

from cgl.engines.compiled.blocks import by_rows
from cgl.engines.compiled.calls import Kernel, Matrix, Pointers
from cgl.engines.compiled.simd import LANES, add_to, load, splat, spread, sqrt, store, total

_MOMENTUM, _EPSILON = 0.1, 1e-5


class LayerNorm(NamedTuple):
    scale: Matrix
    shift: Matrix
    inverse: Matrix  # [rows, 1] receives 1 / σ
    real: Matrix  # [1, columns] 0 on the padding, else 1
    width: int

    def cut(self, start: int, stop: int) -> "LayerNorm":
        """For these rows."""
        return self._replace(inverse=self.inverse[start:stop])


class BatchNorm(NamedTuple):
    scale: Matrix
    shift: Matrix
    inverse: Matrix  # [1, columns] receives 1 / σ
    mean: Matrix  # the running statistics
    variance: Matrix
    batches: Matrix
    training: bool


@by_rows("z w out")
@Kernel
def layer_norm(z: Matrix, w: LayerNorm, out: Matrix) -> None:
    share = np.float32(1 / w.width)
    for i in range(len(z)):
        sums, squares = splat(0.0), splat(0.0)
        for c in range(0, z.shape[1], LANES):
            sums += load(z, i, c)
        mean = splat(total(sums) * share)
        for c in range(0, z.shape[1], LANES):
            deviation = (load(z, i, c) - mean) * load(w.real, 0, c)
            squares += deviation * deviation
            store(z, i, c, deviation)
        w.inverse[i, 0] = 1 / np.sqrt(total(squares) * share + np.float32(_EPSILON))
        for c in range(0, z.shape[1], LANES):
            unit = load(z, i, c) * spread(w.inverse, i, 0)
            store(z, i, c, unit)
            store(out, i, c, unit * load(w.scale, 0, c) + load(w.shift, 0, c))


@by_rows("g unit w bounds", summed="dscale dbias")
@Kernel
def layer_norm_back(
    unit: Matrix, w: LayerNorm, g: Matrix, bounds: Pointers, dscale: Matrix, dbias: Matrix
) -> None:
    """With u = γ g: g ← (u − mean(u) − ẑ mean(u ẑ)) / σ. `dbias` is of the bias within z."""
    share = np.float32(1 / w.width)
    for group in range(len(dscale)):
        for i in range(bounds[group], bounds[group + 1]):
            sums, tilts = splat(0.0), splat(0.0)
            for c in range(0, g.shape[1], LANES):
                add_to(dscale, group, c, load(g, i, c) * load(unit, i, c))
                scaled = load(g, i, c) * load(w.scale, 0, c)
                sums += scaled
                tilts += scaled * load(unit, i, c)
            mean, tilt = splat(total(sums) * share), splat(total(tilts) * share)
            for c in range(0, g.shape[1], LANES):
                centred = load(g, i, c) * load(w.scale, 0, c) - mean - load(unit, i, c) * tilt
                slope = centred * spread(w.inverse, i, 0) * load(w.real, 0, c)
                store(g, i, c, slope)
                add_to(dbias, group, c, slope)


@Kernel
def batch_norm(z: Matrix, w: BatchNorm, out: Matrix) -> None:
    """A single row has no variance, so it takes the running statistics even in training."""
    n = len(z)
    live = w.training != 0 and n > 1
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
        store(w.inverse, 0, c, factor)
        for i in range(n):
            unit = (load(z, i, c) - mean) * factor
            store(z, i, c, unit)
            store(out, i, c, unit * scale + shift)
    w.batches[0, 0] += live


@Kernel
def batch_norm_back(
    unit: Matrix, w: BatchNorm, g: Matrix, bounds: Pointers, dscale: Matrix, dbias: Matrix
) -> None:
    """g ← γ/σ · (g − mean(g) − ẑ mean(g ẑ)); with running statistics, γ/σ · g.

    Centring cancels the bias within z. Its gradient is then left at exactly 0, since Adam would
    amplify rounding noise.
    """
    live = w.training != 0 and len(g) > 1
    for c in range(0, g.shape[1], LANES):
        sums, tilts = splat(0.0), splat(0.0)
        for i in range(len(g)):
            sums += load(g, i, c)
            tilts += load(g, i, c) * load(unit, i, c)
        factor = load(w.scale, 0, c) * load(w.inverse, 0, c)
        add_to(dscale, 0, c, tilts)
        if not live:
            add_to(dbias, 0, c, factor * sums)
        mean, tilt = sums * (live / len(g)), tilts * (live / len(g))
        for i in range(len(g)):
            store(g, i, c, factor * (load(g, i, c) - mean - load(unit, i, c) * tilt))
