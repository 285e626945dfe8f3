"""A reference row that shows whether the graph helps at all."""

from typing import Any

from cgl import api


class NoGraph(api.Strategy):
    """A random forest (Breiman, 2001) on each sample's own features, fitted on all samples so far.

    It needs no scaling of the features and no search.
    """

    name = "no_graph"
    display_name = "No graph"
    centres = "all"

    def make_estimator(self, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier  # slow to import

        weights = "balanced" if self.stage_context.balanced else None
        return RandomForestClassifier(n_estimators=100, class_weight=weights, random_state=seed)
