"""Which classes the terms of a `Lesson` may name, where classes arrive over time."""

import numpy as np

from cgl.api.terms import SoftTargets


def distilled_classes(
    soft: SoftTargets, old: np.ndarray, known: np.ndarray, tasks: np.ndarray | None
) -> list[np.ndarray]:
    """For each softmax of the soft targets, the classes that it runs over."""
    require_known(named := np.flatnonzero(soft.probabilities.any(axis=0)), known, "soft targets")
    classes = np.union1d(named, old)
    group = tasks[classes] if soft.by_task and tasks is not None else np.zeros(len(classes))
    return [classes[group == each] for each in np.unique(group)]


def require_known(named: np.ndarray, known: np.ndarray, term: str) -> None:
    """Raise `ValueError` if a term gives a value for a class that the model has not met."""
    if len(unmet := np.setdiff1d(named, known)):
        raise ValueError(
            f"the {term} give a value for class {unmet[0]}, which no training sample has had so "
            "far; its logit is −∞, so the loss would be infinite"
        )
