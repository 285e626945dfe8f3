"""A reference row that shows what the propagated features give with no training."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from cgl import api


class NearestMean(api.Strategy):
    """Predict the class whose mean of Â²X, over all training samples so far, is nearest.

    The means are a [classes, features] matrix, and the distance is Euclidean.
    """

    name = "nearest_mean"
    display_name = "Nearest class mean"
    sample_kinds = ("node", "subgraph")
    centres = "all"

    def estimator_inputs(self, samples: api.Samples) -> api.Features:
        return samples.propagated(2)

    def make_estimator(self, seed: int) -> Any:
        return _Means()


class _Means:
    """scikit-learn's `NearestCentroid` rescales features for its probabilities, and so these need
    not agree with its predictions. Here they fall with the squared distance."""

    def fit(self, x: api.Features, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, kind = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        totals = np.bincount(kind, weights)
        if (totals <= 0).any():
            raise ValueError("the weights of each class must add up to more than 0 for its mean")
        shares = (weights / totals[kind]).astype(x.dtype)
        self._means = sparse.csr_array((shares, (kind, np.arange(len(y))))) @ x
        return self

    def predict_proba(self, x: api.Features) -> np.ndarray:
        from sklearn.metrics.pairwise import euclidean_distances  # slow to import

        closeness = 1 / (euclidean_distances(x, self._means, squared=True).astype(float) + 1e-30)
        return closeness / closeness.sum(axis=1, keepdims=True)
