"""Features for nodes that have none, from the graph around them.

They are a one-hot class of the degree, log(1 + degree), and the mean and the maximum of that
logarithm over the node and its neighbours. They are computed again for each snapshot.
"""

import numpy as np
from scipy.sparse import csr_array

_DEGREE_CLASSES = 8  # 0, 1, 2, up to 4, 8, 16 and 32, and more


def structural_features(adjacency: csr_array) -> np.ndarray:
    """A one-hot class of the degree; its logarithm; and the mean and maximum of that around it."""
    starts, sizes = adjacency.indptr[:-1], np.diff(adjacency.indptr)
    own = np.log(sizes)  # log(1 + degree), since each row holds its self-loop
    around = own[adjacency.indices]
    bounds = [0, *2 ** np.arange(_DEGREE_CLASSES - 2)]
    kind = np.eye(_DEGREE_CLASSES)[np.searchsorted(bounds, sizes - 1)]
    numbers = own, np.add.reduceat(around, starts) / sizes, np.maximum.reduceat(around, starts)
    return np.column_stack([kind, *numbers]).astype(np.float32)
