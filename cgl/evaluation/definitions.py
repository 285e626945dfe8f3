"""How each metric is named and defined in captions. A benchmark can word a formula its own way."""

from typing import NamedTuple


class Metric(NamedTuple):
    """How a metric is named and defined in captions."""

    title: str
    sign: int  # 1 if higher is better, −1 if lower is
    formula: str
    least: int = 0  # the lowest possible value; the highest is 1


_OF_CLASSES = (
    "on the test samples after the last stage: of the second class where there are two, else the "
    "mean over the classes tested, each against the rest"
)
METRICS = {
    "ACC": Metric("Final average accuracy", 1, "the mean of R[T, j] over all stages j"),
    "BWT": Metric("Backward transfer", 1, "the mean of R[T, j] − R[j, j] over j < T", -1),
    "FM": Metric(
        "Forgetting per sample",
        -1,
        "the share of the test samples classified correctly after one stage that are wrong after "
        "the next, averaged over the steps",
    ),
    "PM": Metric(
        "Mean accuracy along the way",
        1,
        "the plain accuracy on all test samples so far, averaged over the stages",
    ),
    "MaxF": Metric(
        "Max forgetting",
        -1,
        "the mean over j < T of the best R[i, j] with j ≤ i < T, minus R[T, j]",
        -1,
    ),
    "F1": Metric("F1 score", 1, f"the F1 score {_OF_CLASSES}"),
    "ROC-AUC": Metric("Area under the ROC curve", 1, f"the area under the ROC curve {_OF_CLASSES}"),
    "AP": Metric("Average precision", 1, f"the average precision {_OF_CLASSES}"),
    "FWT": Metric(
        "Forward transfer",
        1,
        "the mean over the stages j ≥ 2 of the accuracy on stage j's test samples just before "
        "training on that stage, minus an untrained model's (for nodes, a uniform guess)",
        -1,
    ),
    "Final": Metric("Final accuracy", 1, "the accuracy on all test samples after the last stage"),
}
