"""The projection of GEM (Lopez-Paz and Ranzato, 2017). `cgl.lesson.Guard` has the formula."""

import numpy as np
from scipy.optimize import nnls
from torch import Tensor

_RIDGE = 0.001


def guarded(gradient: Tensor, memories: Tensor, margin: float) -> Tensor:
    """`gradient`, turned if it points against one of the rows of `memories`."""
    rows = memories.double()
    agreement = (rows @ gradient.double()).cpu().numpy()
    if not np.isfinite(agreement).all() or (agreement >= 0).all():  # the caller reports divergence
        return gradient
    # With P = Q Λ Qᵀ and v = margin + u, it is the least squares of Λ^½ Qᵀ v + Λ^-½ Qᵀ Gg, u ≥ 0.
    values, vectors = np.linalg.eigh((rows @ rows.T).cpu().numpy())
    roots = np.sqrt(np.maximum(values, 0) + _RIDGE)
    factor = roots[:, None] * vectors.T
    wanted = -(vectors.T @ agreement) / roots - margin * factor.sum(axis=1)
    v = margin + nnls(factor, wanted, maxiter=100 * len(roots))[0]
    return gradient + (rows.new_tensor(v) @ rows).to(gradient.dtype)
