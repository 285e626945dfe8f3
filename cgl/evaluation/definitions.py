"""How each metric is named and defined in captions. A benchmark can word a formula its own way."""

from collections.abc import Iterable
from typing import NamedTuple


class Definition(NamedTuple):
    """How a metric is named and defined in captions."""

    title: str
    sign: int  # 1 if higher is better, −1 if lower is
    formula: str
    least: int = 0  # the lowest possible value; the highest is 1


MARGIN = 0.02
_OF_CLASSES = (
    "on the test samples after the last stage: of the second class where there are two, else the "
    "mean over the classes tested, each against the rest"
)
DEFINITIONS = {
    "ACC": Definition("Final average accuracy", 1, "the mean of R[T, j] over all stages j"),
    "BWT": Definition("Backward transfer", 1, "the mean of R[T, j] − R[j, j] over j < T", -1),
    "FM": Definition(
        "Forgetting per sample",
        -1,
        "the share of the test samples classified correctly after one stage that are wrong after "
        "the next, averaged over the steps",
    ),
    "PM": Definition(
        "Mean accuracy along the way",
        1,
        "the plain accuracy on all test samples so far, averaged over the stages",
    ),
    "MaxF": Definition(
        "Max forgetting",
        -1,
        "the mean over j < T of the best R[i, j] with j ≤ i < T, minus R[T, j]",
        -1,
    ),
    "F1": Definition("F1 score", 1, f"the F1 score {_OF_CLASSES}"),
    "ROC-AUC": Definition(
        "Area under the ROC curve", 1, f"the area under the ROC curve {_OF_CLASSES}"
    ),
    "AP": Definition("Average precision", 1, f"the average precision {_OF_CLASSES}"),
    "FWT": Definition(
        "Forward transfer",
        1,
        "the mean over the stages j ≥ 2 of the accuracy on stage j's test samples just before "
        "training on that stage, minus an untrained model's (for nodes, a uniform guess)",
        -1,
    ),
    "NEXT": Definition("Score on the next stage", 1, "the mean of R[j − 1, j] over the tested j"),
    "AUT": Definition(
        "Area under time", 1, "the mean of (R[j − 1, j] + R[j, j + 1]) / 2 over the tested j"
    ),
    "Final": Definition(
        "Final accuracy", 1, "the accuracy on all test samples after the last stage"
    ),
}

#: The ways to reduce a metric's matrix M[trained, scored] to one number, beside its final mean.
REDUCTIONS = {
    "BWT": Definition("Backward transfer", 1, "the mean of M[T, j] − M[j, j] over j < T", -1),
    "NEXT": Definition("Mean on the next stage", 1, "the mean of M[j − 1, j] over the tested j"),
    "AUT": Definition(
        "Area under time", 1, "the mean of (M[j − 1, j] + M[j, j + 1]) / 2 over the tested j"
    ),
}
_FINAL_MEAN = Definition("Final mean", 1, "the mean of M[T, j] over all stages j")


def reduced_definitions(
    name: str, description: str, reductions: Iterable[str]
) -> dict[str, Definition]:
    """The definitions of a benchmark's own metric. The reduction `""` is its final mean."""
    found = {}
    for reduction in reductions:
        plain = REDUCTIONS[reduction] if reduction else _FINAL_MEAN
        found[f"{name}-{reduction}".rstrip("-")] = plain._replace(
            title=f"{plain.title} of {name}",
            formula=f"{plain.formula}, where M is as R but holds {description}",
        )
    return found


def sign_of(metric: str) -> int:
    """1 if higher is better, and −1 if lower is."""
    return DEFINITIONS[metric].sign if metric in DEFINITIONS else 1


def margin_of(metric: str, level: float) -> float:
    """The difference that counts as none: 2 points, or a tenth of a score that is below 20.

    `level` is the score, or for a backward transfer the score that it is a change of. The metrics
    of forgetting are changes of an accuracy and are best at 0, so they always have 2 points.
    """
    is_change = metric in DEFINITIONS and (sign_of(metric) < 0 or least_of(metric) < 0)
    return MARGIN if is_change else min(MARGIN, level / 10)


def least_of(metric: str) -> int:
    """The metric's lowest possible value."""
    known = DEFINITIONS.get(metric) or REDUCTIONS.get(metric.rpartition("-")[2], _FINAL_MEAN)
    return known.least
