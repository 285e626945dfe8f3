"""From a model's logits to the score of an unlabelled account.

The score would be its probability of phishing if the share were right, and if the phishing accounts
that have no label were just like those that have one. The data can confirm neither.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, log_expit, logit, softmax

#: No model is trusted to be surer than this, so one confident mistake cannot decide the slope.
_DOUBT = 1e-3
_SLOPES = (0.05, 4.0)


def phishing_chance(logits: np.ndarray) -> np.ndarray:
    """The model's own probability, kept away from 0 and 1. It keeps the order of the accounts."""
    return _DOUBT + (1 - 2 * _DOUBT) * softmax(logits.astype(np.float64), axis=1)[:, 1]


class Resemblance:
    """P(labelled | x): how much an account is like those that the model has learnt from.

    The model estimates P(phishing | labelled, x), and has never seen an account like most of the
    unlabelled ones. The product of the two is P(labelled as phishing | x). That is proportional to
    P(phishing | x) if the labelled phishing accounts are typical ones (Elkan and Noto, 2008).

    Gradient-boosted trees tell labelled accounts from unlabelled ones. The unlabelled ones fall
    into two halves, and each half is scored by the trees that were fitted on the other.
    """

    def __init__(self, labelled: np.ndarray, unlabelled: np.ndarray, half: np.ndarray, seed: int):
        from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

        self._trees = []
        for own in (0, 1):
            x = np.vstack([labelled, unlabelled[half != own]])
            trees = HistGradientBoostingClassifier(
                max_depth=4,
                l2_regularization=1,
                early_stopping=False,
                random_state=seed,
            )
            self._trees.append(trees.fit(x, np.arange(len(x)) < len(labelled)))

    def __call__(self, x: np.ndarray, half: np.ndarray) -> np.ndarray:
        """For [accounts, features], and the half that each account belongs to."""
        odds = np.zeros(len(x))
        for own in np.unique(half):
            odds[half == own] = self._trees[own].decision_function(x[half == own])
        return expit(odds - np.log(2))  # the trees saw half of the unlabelled accounts


def estimated_share(phishing: np.ndarray, population: np.ndarray, reported: float) -> float:
    """The share of phishing in a population, from its scores and those of known phishing accounts.

    Nine tenths of its phishing accounts score above the lowest tenth of the known ones. Normal
    accounts that do so too make that count too high, and far too high under a weak model. So the
    estimate is at most `reported`, the share of all accounts that are labelled phishing.
    """
    above = int(np.count_nonzero(population >= np.quantile(phishing, 0.1)))
    return min(max(above, 1) / 0.9 / len(population), reported)


class Calibration(NamedTuple):
    """p = σ(slope · score + offset), for a score on the scale of log-odds."""

    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """The probability of each."""
        return expit(self.slope * scores + self.offset)


def calibrated(phishing: np.ndarray, population: np.ndarray, share: float) -> Calibration:
    """From the scores of held-out phishing accounts, and of a population with this share of them.

    By Bayes' rule, the density of phishing accounts is p / share times the population's. So the
    offset makes p average `share` over the population, and the slope maximises the mean of log p
    over the phishing accounts. No account of the population needs a label.
    """

    def with_slope(slope: float) -> Calibration:
        def excess(offset: float) -> float:
            return float(Calibration(slope, offset)(population).mean()) - share

        ends = logit(share) - slope * np.array([population.max() + 1, population.min() - 1])
        return Calibration(slope, brentq(excess, *ends))

    def loss(slope: float) -> float:
        return -float(log_expit(slope * phishing + with_slope(slope).offset).mean())

    return with_slope(minimize_scalar(loss, bounds=_SLOPES, options={"xatol": 1e-3}).x)
