"""ε-k convergence, and why ACC moved (the KAR paper's equations 6 to 12).

With ACC_n and BWT_n for the first n stages, ΔACC_n = ACC_n − ACC_(n−1) exists from stage 2 on, and
ΔBWT_n from stage 3 on. A run converges at stage t if |Δ| ≤ ε for k stages in a row from t, all of
which must exist. A run that ends collapsed never converges, and no change to or from a collapsed
stage counts.

ΔACC_n is the sum of three terms: the transfer (n − 1) / n · ΔBWT_n, the carried BWT_(n−1) / (n (n −
1)), and the new stage's (R[n, n] − S) / n, where S is the mean of R[j, j] over j < n. The influence
of stage n is the sum of R[n, j] − R[n − 1, j] over j < n. These need every entry of R, so on a
stream they leave out a stage that brought no test node, and stop where one has lost all of its own.
"""

from itertools import groupby

import numpy as np

from cgl.evaluation.collapse import Collapse
from cgl.evaluation.metrics import bwt

# Far above the rounding of a mean of fractions, and far below one sample's worth of accuracy.
_ROUNDING = 1e-12


def changes(curve: np.ndarray) -> np.ndarray:
    """Δ at each stage: the change from the stage before."""
    return np.diff(curve, prepend=np.nan)


def stable_spans(curve: np.ndarray, epsilon: float, k: int) -> list[tuple[int, int]]:
    """The first and last stage (from 1) of each maximal run of `k` or more with |Δ| ≤ ε."""
    spans, stage = [], 1
    for stable, run in groupby((np.abs(changes(curve)) <= epsilon + _ROUNDING).tolist()):
        length = len(list(run))
        if stable and length >= k:
            spans.append((stage, stage + length - 1))
        stage += length
    return spans


def converged_spans(
    curve: np.ndarray, epsilon: float, k: int, collapse: Collapse
) -> list[tuple[int, int]]:
    """`stable_spans`, except where a model is stable because it predicts one class.

    A run that ends collapsed has none. In one that recovers, no change to or from a collapsed
    stage counts.
    """
    if collapse.lasting:
        return []
    collapsed = np.isin(np.arange(1, len(curve) + 1), collapse.stages)
    return stable_spans(np.where(collapsed, np.nan, curve), epsilon, k)


def influence(r: np.ndarray) -> np.ndarray:
    """I_n = Σ_{j<n} (R[n, j] − R[n−1, j]): what stage n did to all earlier stages."""
    return np.append(np.nan, np.tril(np.diff(r, axis=0)).sum(axis=1))


def acc_change_terms(r: np.ndarray) -> dict[str, np.ndarray]:
    """Three terms that add up to ΔACC_n, from n = 3. S is the running mean of R's diagonal.

    `transfer` is (n−1)/n · ΔBWT_n, `carried` is BWT_{n−1} / (n(n−1)), and `new_stage` is
    (R[n, n] − S_{n−1}) / n.
    """
    n = np.arange(1, len(r) + 1)
    late = np.where(n >= 3, n, np.nan)
    s = np.cumsum(r.diagonal()) / n
    return {
        "transfer": (late - 1) / late * changes(bwt(r)),
        "carried": np.roll(bwt(r), 1) / (late * (late - 1)),
        "new_stage": (r.diagonal() - np.roll(s, 1)) / late,
    }


def why_acc_moved(r: np.ndarray) -> dict[str, np.ndarray]:
    """`influence` and `acc_change_terms` at each stage, where R may have undefined entries.

    They need a complete matrix. So stages that brought no held-out sample are left out of it, and
    it ends before the first stage in which a group has lost all its samples.
    """
    kept = np.flatnonzero(~np.isnan(r.diagonal()))
    holes = np.tril(np.isnan(r[np.ix_(kept, kept)])).any(axis=1)
    kept = kept[np.cumsum(holes) == 0]
    whole = r[np.ix_(kept, kept)]
    terms = {}
    for name, values in ({"influence": influence(whole)} | acc_change_terms(whole)).items():
        terms[name] = np.full(len(r), np.nan)
        terms[name][kept] = values
    return terms
