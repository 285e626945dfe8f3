"""Scale node features, from the nodes that have arrived so far and no later one.

With `auto_scale`, a feature is standardised once it reaches 100, or while it stays below 0.001. It
then keeps its shift and scale for as long as they serve, so that a memory of earlier stages goes on
meaning the same. Binary features are never changed. A column that is mostly zero, such as a word
count, is changed only if it reaches 1,000 or if all columns are tiny, and is then only divided by
its root mean square, so that it stays sparse.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Self

import numpy as np
from scipy import sparse

from cgl import api
from cgl.common.arrays import Features

# A column needs scaling once its largest value reaches _LARGE. If it is mostly zero, as word counts
# are, or has been scaled before, it needs that only at _HUGE.
_TINY, _LARGE, _HUGE = 1e-3, 1e2, 1e3


class ScalingFields(api.Fields):
    """How node features are scaled.

    Fields:
        auto_scale: Standardise each feature whose values are very large or very small, over the
            nodes so far. Other features stay as they are.
    """

    auto_scale: bool = True


@dataclass(frozen=True, eq=False)
class Scaling:
    """Each column x becomes (x − shift) / scale."""

    shift: np.ndarray
    scale: np.ndarray

    @classmethod
    def standardising(cls, x: Features) -> Self:
        """Gives each column of `x` the mean 0 and the standard deviation 1.

        A column that is zero for most nodes, such as a word count, is only divided by its root mean
        square, so that its zeros stay zeros and sparse features stay sparse.
        """
        count = x.shape[0]
        means = np.asarray(x.astype(np.float64).sum(axis=0)) / count
        shift = np.where(2 * _nonzero_counts(x) > count, means, 0)
        squares = np.asarray((_shifted(x, shift) ** 2).sum(axis=0))
        return cls(shift, np.where(squares > 0, np.sqrt(squares / count), 1))

    @property
    def columns(self) -> np.ndarray:
        """The columns that it changes."""
        return np.flatnonzero((self.shift != 0) | (self.scale != 1))

    def applied(self, x: Features) -> Features:
        """The scaled features. They are `x` itself if no column changes."""
        if not len(self.columns):
            return x
        result = _shifted(x, self.shift)
        if isinstance(result, np.ndarray):
            return (result / self.scale).astype(np.float32)
        values = (result.data / self.scale[result.indices]).astype(np.float32)
        places = result.indices.astype(np.int32), result.indptr.astype(np.int32)
        return sparse.csr_array((values, *places), shape=x.shape)


def standardised(x: Features) -> Features:
    """Standardise every column, over all these nodes."""
    return Scaling.standardising(x).applied(x) if x.shape[0] else x


def needed_scalings(x: Features, sizes: Sequence[int]) -> Iterator[Scaling]:
    """The scaling of each stage, whose nodes so far are the first `sizes[stage]` rows of `x`.

    A column is standardised in the first stage in which it needs that. It then keeps this shift and
    scale for as long as they serve, so that the weights and the memories of earlier stages go on
    meaning the same. A stage that changes nothing gets the same object as the stage before.
    """
    width = x.shape[1]
    scaling = Scaling(np.zeros(width), np.ones(width))
    if not isinstance(x, np.ndarray):  # words and other counts need no look at each column
        size = np.abs(x.data)
        if ((size >= _TINY) & (size < _LARGE)).all():
            yield from [scaling] * len(sizes)
            return
    low, high, filled = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width)
    for start, end in pairwise([0, *sizes]):
        if end > start and width:
            new = x[start:end]
            low = np.minimum(low, _flat(new.min(axis=0)))
            high = np.maximum(high, _flat(new.max(axis=0)))
            filled += _nonzero_counts(new)
            peak = np.maximum(high - scaling.shift, scaling.shift - low) / scaling.scale
            mostly_zero = 2 * filled <= end
            large = peak >= np.where(mostly_zero | (scaling.scale != 1), _HUGE, _LARGE)
            tiny = (peak > 0) & (peak < _TINY) & (~mostly_zero | (peak.max() < _TINY))
            if len(columns := np.flatnonzero(large | tiny)):
                own = Scaling.standardising(x[:end][:, columns])
                scaling = Scaling(scaling.shift.copy(), scaling.scale.copy())
                scaling.shift[columns], scaling.scale[columns] = own.shift, own.scale
        yield scaling


def scaled_by_stage(x: Features, sizes: Sequence[int]) -> list[Features]:
    """Each stage's features under `needed_scalings`. Stages that agree share one matrix."""
    found = []
    pairs = zip(needed_scalings(x, sizes), sizes, strict=True)
    for scaling, stages in groupby(pairs, key=lambda pair: pair[0]):
        ends = [size for _, size in stages]
        found += [scaling.applied(x[: ends[-1]]) if len(scaling.columns) else x] * len(ends)
    return found


def _shifted(x: Features, shift: np.ndarray) -> Features:
    if isinstance(x, np.ndarray):
        return x - shift
    count, columns = x.shape[0], np.flatnonzero(shift)
    places = np.repeat(np.arange(count), len(columns)), np.tile(columns, count)
    shifts = sparse.coo_array((np.tile(shift[columns], count), places), shape=x.shape)
    return sparse.csr_array(x.astype(np.float64) - shifts)


def _nonzero_counts(x: Features) -> np.ndarray:
    return np.asarray((x != 0).sum(axis=0))


def _flat(row: Features) -> np.ndarray:
    return (row if isinstance(row, np.ndarray) else row.toarray()).ravel()
