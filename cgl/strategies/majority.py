"""The floor: always the majority class."""

from typing import Any

from cgl import api


class Majority(api.Strategy):
    """Predict the most frequent class among all training samples so far, and on a tie the first."""

    name = "majority"
    display_name = "Majority class"
    sample_kinds = ("node", "subgraph")
    centres = "all"

    def make_estimator(self, seed: int) -> Any:
        from sklearn.dummy import DummyClassifier  # slow to import, and reports do without it

        return DummyClassifier(strategy="prior")
