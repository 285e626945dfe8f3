"""A reference row that reads the graph with no GNN."""

from typing import Any, Self

import numpy as np

from cgl import api

_LEAF_SAMPLES = 20  # the least that scikit-learn puts into a leaf


class BoostedTrees(api.Strategy):
    """Gradient boosting (Friedman, 2001), fitted on all samples so far.

    It reads each sample's own features, and their mean over its neighbours. Of a pair, it reads the
    features of its history. The trees are scikit-learn's `HistGradientBoostingClassifier`. A leaf
    holds at least 20 samples, or half as many as the rarest class has if that is fewer.

    Fields:
        trees_rounds: How many rounds of boosting it runs.
        trees_leaves: The most leaves that a tree has.
    """

    name = "boosted_trees"
    display_name = "Boosted trees"
    sample_kinds = ("node", "subgraph", "pair")
    centres = "all"
    behaviour_version = 2

    class Fields(api.Fields):
        trees_rounds: int = api.strength(100, 30, 300, ge=1, le=10**5)
        trees_leaves: int = api.strength(31, 4, 63, ge=2, le=10**4)

    def estimator_inputs(self, samples: api.Samples) -> api.Features:
        return samples.table(with_neighbours=True)

    def make_estimator(self, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

        trees = HistGradientBoostingClassifier(
            max_iter=self.settings.trees_rounds,
            max_leaf_nodes=self.settings.trees_leaves,
            early_stopping=False,
            class_weight="balanced" if self.stage_context.balanced else None,
            random_state=seed,
        )
        return _AlsoForFewSamples(trees)


class _AlsoForFewSamples:
    """scikit-learn's boosting gives the probabilities of two classes when it has seen only one, and
    its default leaves are too large to set a small class apart."""

    def __init__(self, trees: Any) -> None:
        self._trees = trees

    def fit(self, x: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, counts = np.unique(y, return_counts=True)
        if len(self.classes_) > 1:
            least = int(np.clip(counts.min() // 2, 1, _LEAF_SAMPLES))
            self._trees.set_params(min_samples_leaf=least).fit(x, y, sample_weight)
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return self._trees.predict_proba(x) if len(self.classes_) > 1 else np.ones((len(x), 1))
