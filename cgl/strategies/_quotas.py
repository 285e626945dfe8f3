"""Share a number of places among classes."""

import numpy as np

_ROUNDING = 1e-9  # 0.29 · 100 is 28.999… in floating point


def class_quotas(counts: np.ndarray, ratio: float) -> np.ndarray:
    """A class of n_c gets max(1, ⌊ratio · n_c⌋), and the largest what is left of ⌊ratio · n⌋.

    A class that occurs gets at least one place, and none gets more places than it has members.
    """
    ratio = min(ratio, 1)
    quotas = np.maximum(np.floor(ratio * counts + _ROUNDING), 1).astype(np.int64) * (counts > 0)
    largest = counts.argmax()
    quotas[largest] = max(1, quotas[largest] + int(ratio * counts.sum() + _ROUNDING) - quotas.sum())
    return np.minimum(quotas, counts)
