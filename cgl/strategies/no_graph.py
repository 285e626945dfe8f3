"""A reference row that shows whether the graph helps at all."""

from typing import Any, Self

import numpy as np

from cgl import api

_MOST_UNBINNED, _BINS = 10_000, 256


class NoGraph(api.Strategy):
    """A random forest (Breiman, 2001) on each sample's own features, fitted on all samples so far.

    It needs no scaling of the features and no search. On more than 10,000 samples, each dense
    feature is first cut into 256 bins of equal size, since sorting its values takes most of the
    time. Every tree still draws from all samples. Of a graph with no centre, such as a molecule, it
    reads the sums over all nodes.
    """

    name = "no_graph"
    display_name = "No graph"
    sample_kinds = ("node", "subgraph")
    centres = "all"
    behaviour_version = 2

    def make_estimator(self, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier  # slow to import

        weights = "balanced" if self.stage_context.balanced else None
        forest = RandomForestClassifier(n_estimators=100, class_weight=weights, random_state=seed)
        return _Binned(forest)


class _Binned:
    """A forest that reads each value's bin in place of the value, if it is fitted on many."""

    def __init__(self, forest: Any) -> None:
        self._forest = forest
        self._edges: list[np.ndarray] = []

    def fit(self, x: api.Features, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        if isinstance(x, np.ndarray) and len(x) > _MOST_UNBINNED:
            quantiles = np.quantile(x, np.linspace(0, 1, _BINS), axis=0, method="lower")
            self._edges = [np.unique(column) for column in quantiles.T]
        self.classes_ = self._forest.fit(self._bins(x), y, sample_weight).classes_
        return self

    def predict_proba(self, x: api.Features) -> np.ndarray:
        return self._forest.predict_proba(self._bins(x))

    def _bins(self, x: api.Features) -> Any:
        if not self._edges:
            return x
        columns = zip(self._edges, x.T, strict=True)
        return np.array([np.searchsorted(edges, column) for edges, column in columns], np.float32).T
