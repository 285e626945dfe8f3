"""The floor: always the majority class."""

from typing import Any

from cgl.strategies._base import Reference


class Majority(Reference):
    """The most frequent class among the training accounts so far; on a tie, not phishing."""

    def estimator(self, seed: int) -> Any:
        from sklearn.dummy import DummyClassifier

        return DummyClassifier(strategy="prior")
