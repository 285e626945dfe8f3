"""A reference row that shows whether the graph helps at all."""

from typing import Any, Self

import numpy as np

from cgl import api

_MOST_SAMPLES_PER_TREE = 10_000


class NoGraph(api.Strategy):
    """A random forest (Breiman, 2001) on each sample's own features, fitted on all samples so far.

    It needs no scaling of the features and no search. Each tree draws at most 10,000 of the
    samples, since its time grows faster than their number.
    """

    name = "no_graph"
    display_name = "No graph"
    centres = "all"
    behaviour_version = 2

    def make_estimator(self, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier  # slow to import

        weights = "balanced" if self.stage_context.balanced else None
        forest = RandomForestClassifier(n_estimators=100, class_weight=weights, random_state=seed)
        return _Bounded(forest)


class _Bounded:
    """A forest that sets `max_samples` once it knows that there are more samples than that."""

    def __init__(self, forest: Any) -> None:
        self._forest = forest

    def fit(self, x: Any, y: np.ndarray) -> Self:
        most = _MOST_SAMPLES_PER_TREE if len(y) > _MOST_SAMPLES_PER_TREE else None
        self.classes_ = self._forest.set_params(max_samples=most).fit(x, y).classes_
        return self

    def predict_proba(self, x: Any) -> np.ndarray:
        return self._forest.predict_proba(x)
