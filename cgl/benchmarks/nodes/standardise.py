"""Standardised node features, from the nodes that have arrived so far and no later one."""

import numpy as np
from scipy import sparse

from cgl.data.stream import Features


def standardised(x: Features) -> Features:
    """Give each column the mean 0 and the standard deviation 1.

    A column that is zero for most nodes, such as a word count, is only divided by its root mean
    square, so that its zeros stay zeros and sparse features stay sparse.
    """
    count = x.shape[0]
    if not count:
        return x
    if isinstance(x, np.ndarray):
        centred = 2 * np.count_nonzero(x, axis=0) > count
        deviations = x - np.where(centred, x.mean(axis=0, dtype=np.float64), 0)
        return (deviations / _scale(np.square(deviations).sum(axis=0), count)).astype(np.float32)
    columns = sparse.csc_array(x, dtype=np.float64)
    centred = np.flatnonzero(2 * columns.count_nonzero(axis=0) > count)
    means = np.tile(columns[:, centred].sum(axis=0) / count, count)
    places = np.repeat(np.arange(count), len(centred)), np.tile(centred, count)
    result = sparse.csr_array(columns - sparse.coo_array((means, places), shape=x.shape))
    result.data /= _scale(result.power(2).sum(axis=0), count)[result.indices]
    parts = result.indices.astype(np.int32), result.indptr.astype(np.int32)
    return sparse.csr_array((result.data.astype(np.float32), *parts), shape=x.shape)


def _scale(squares: np.ndarray, count: int) -> np.ndarray:
    return np.where(squares > 0, np.sqrt(squares / count), 1)
