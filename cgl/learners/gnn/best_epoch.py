"""Early stopping: keep the weights of a stage's best epoch on validation data."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_softmax
from torch import Tensor

from cgl.api.terms import State
from cgl.evaluation.predictions import LEAST_CHANCE
from cgl.learners.gnn.own_parameters import OwnParameters


class BestEpoch:
    """Watches a stage's training. The highest accuracy wins, and a tie goes to the lower loss.

    Args:
        logits: Gives the logits of the validation samples under some weights.
        y: Their labels.
        balanced: Whether the classes count equally, as they do under `balance = "weight"`.
        patience: Stop after this many epochs without a better one. With 0, never stop.
        own: The strategy's own parameters, which belong to an epoch as the weights do.
    """

    def __init__(
        self,
        logits: Callable[[State], np.ndarray],
        y: np.ndarray,
        balanced: bool,
        patience: int,
        own: OwnParameters | None = None,
    ) -> None:
        self._logits, self._y = logits, y
        self._weight = 1 / np.bincount(self._y)[self._y] if balanced else None
        self._patience, self._best, self._score = patience, 0, (-np.inf, -np.inf)
        self._own = own
        self.own_parameters: list[tuple[Tensor, Tensor]] = []  # as they were in the best epoch
        self.epochs = 0  # how many have run
        self.state: State | None = None  # the best weights so far

    def __call__(self, state: State) -> bool:
        self.epochs += 1
        logits = self._logits(state).astype(np.float64)
        log_p = log_softmax(logits, axis=1)[np.arange(len(logits)), self._y]
        if not np.isnan(log_p).any():
            accuracy = np.average(logits.argmax(axis=1) == self._y, weights=self._weight)
            log_p = np.nan_to_num(log_p, neginf=np.log(LEAST_CHANCE))
            fit = np.average(log_p, weights=self._weight)
            if (score := (round(accuracy, 12), fit)) > self._score:
                self._best, self._score, self.state = self.epochs, score, state
                self.own_parameters = self._own.copy() if self._own else []
        return 0 < self._patience <= self.epochs - self._best
