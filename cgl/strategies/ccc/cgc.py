"""Training-free condensation by class partition: CGC (Gao et al., 2025)."""

import warnings

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.extmath import randomized_svd

from cgl.strategies.ccc.propagation import ordinary_scale

_RIDGE = 1e-4  # of the features' mean square; plain least squares can have many solutions
_SPECTRUM = 16  # the polynomial map grows with the square of this


def cluster_means(
    depths: list[np.ndarray],
    y: np.ndarray,
    quotas: np.ndarray,
    tau: float,
    augment: float,
    random: np.random.Generator,
) -> np.ndarray:
    """`quotas[c]` rows for each class c in turn, from the training rows of X, ÂX and Â²X.

    Classes are numbered from 0, and each has a row.
    """
    probe = _probe(sum(depths[1:], depths[0]) / 3, y)
    weakness = 1 - _f1(y, (depths[1] @ probe).argmax(axis=1))[y]
    chance = weakness / weakness.sum() if weakness.any() else None
    drawn = random.choice(len(y), int(augment * len(y)), p=chance)
    means = []
    for label, quota in enumerate(quotas):
        pool = np.vstack([depths[2][y == label], depths[1][drawn[y[drawn] == label]]])
        scores = softmax(pool @ probe, axis=1)
        confidence, right = scores[:, label], scores.argmax(axis=1) == label
        confidence = np.where(right, confidence, confidence.min())
        cluster = _partition(pool, quota, int(random.integers(2**32)))
        for members in (cluster == each for each in range(quota)):
            means.append(softmax(confidence[members] / tau) @ pool[members])
    return np.array(means, np.float32)


def _probe(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[features, classes]: least squares from `x` to one-hot labels."""
    x, targets = x.astype(np.float64), np.eye(y.max() + 1)[y]
    wide = x.shape[1] > len(x)  # the smaller of the two Gram matrices gives the same weights
    gram = x @ x.T if wide else x.T @ x
    gram[np.diag_indices_from(gram)] += _RIDGE * (gram.trace() / x.shape[1] or 1)
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    solved = cho_solve(factor, targets if wide else x.T @ targets, check_finite=False)
    return x.T @ solved if wide else solved


def _f1(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    counts = np.bincount(y)
    hits = np.bincount(y, y == predicted)
    return 2 * hits / (counts + np.bincount(predicted, minlength=len(counts)))


@config_context(assume_finite=True, skip_parameter_validation=True)
def _partition(pool: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """The cluster of each row. None is empty, even where rows repeat."""
    if clusters == 1:
        return np.zeros(len(pool), np.int64)
    points = _spectral(pool * ordinary_scale(pool), min(clusters, _SPECTRUM), seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        cluster = KMeans(clusters, n_init=1, random_state=seed).fit_predict(points)
    for empty in np.setdiff1d(np.arange(clusters), cluster):
        cluster[np.argmax(cluster == np.bincount(cluster).argmax())] = empty
    return cluster


def _spectral(pool: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Subspace clustering's embedding, under a squared affinity that is never built."""

    def leading(matrix: np.ndarray, count: int) -> np.ndarray:
        """The leading singular vectors, scaled by their values so that noise counts for little."""
        vectors, values, _ = randomized_svd(matrix, count, n_iter=2, random_state=seed)
        return vectors * (values / (values[0] or 1))

    mapping = PolynomialFeatures(2)
    mapped = mapping.fit_transform(leading(pool - pool.mean(axis=0), size).astype(np.float64))
    # With these factors, the product of two mapped rows is (u·v + c)², for c = 1 / rows.
    powers, offset = mapping.powers_, 1 / len(pool)
    degree = powers.sum(axis=1)
    mapped *= np.sqrt(np.where(powers.max(axis=1) == 1, 2, 1) * offset ** (2 - degree))
    mapped /= np.sqrt(mapped @ mapped.sum(axis=0))[:, None]
    return leading(mapped, size + 1)[:, 1:]
