"""Does the graph help at all?"""

from typing import Any

from cgl.strategies._base import Reference


class NoGraph(Reference):
    """A random forest on the centre's own features. It needs no scaling and no search."""

    def estimator(self, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        weights = "balanced" if self.settings.balance == "weight" else None
        return RandomForestClassifier(n_estimators=100, class_weight=weights, random_state=seed)
