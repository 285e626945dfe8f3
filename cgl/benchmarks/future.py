"""The protocol `future`: each stage is scored before it is trained on.

Every labelled sample is first tested and later trained on, so nothing is held out for good. The
samples of the first `search_stages` stages serve for validation, and the later ones for the tables.
"""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from cgl.api.part import Fields
from cgl.benchmarks.words import Facts, ReportWords
from cgl.common.errors import InputError


class FutureFields(Fields):
    """The settings of the protocol `future` that its benchmarks share.

    Fields:
        search_stages: Under `future`, how many of the first stages the search may see. The tables
            use the others.
        label_delay: Under `future`, how long a label stays unknown: in days from an account's first
            transaction, or on a node stream in stages. A date in the labels takes its place.
    """

    search_stages: int = Field(3, ge=1, le=1000)
    label_delay: float = Field(0.0, ge=0)


def check_search_stages(search_stages: int, stages: int) -> None:
    """Raise `InputError` unless a stage is left for the tables."""
    if search_stages >= stages:
        raise InputError(
            f"search_stages = {search_stages} leaves none of the {stages} stages to test on; "
            "lower it, or raise `stages`"
        )


def check_arrivals(origin: np.ndarray, stages: int, sample: str, remedy: str = "") -> None:
    """Raise `InputError` if a stage is empty. `origin` is each labelled sample's stage, from 0.

    Such a stage would count among the search's or the tested ones, and measure nothing.
    """
    if len(empty := np.setdiff1d(np.arange(stages), origin)):
        raise InputError(
            f"stage {empty[0] + 1} of {stages} has no new labelled {sample}, and the protocol "
            f"future needs some in every stage; lower `stages`{remedy and f', or {remedy}'}"
        )


class FutureWords(ReportWords):
    """List it first among the bases of a benchmark's words for the protocol `future`."""

    tests_future = True
    separate_protocol = "future"
    main: tuple[str, ...] = ("NEXT", "AUT")
    quality = "NEXT"
    side_by_side: tuple[str, ...] = ()
    rare_class: int | None = None
    reductions: tuple[str, ...] = ("NEXT", "AUT")
    references: tuple[str, ...] = ("majority", "no_graph", "boosted_trees")
    left_out: tuple[str, ...] = ("ACC", "BWT", "FM", "PM", "MaxF", "F1", "ROC-AUC", "AP", "Final")
    score: ClassVar[str] = "accuracy"

    def matrix(self, facts: Facts) -> str:
        return (
            f"R[j − 1, j] is the {self.score} on the new labelled {self.sample}s of stage j, of "
            f"the model that stage j − 1 left. There are {facts.stage_counts()} stages, and those "
            f"after the first {self.say(facts, 'search_stages')} are tested."
        )

    def leaks(self, fields: Any) -> list[str]:
        return []

    def timing(self, facts: Facts, unit: str) -> str:
        """Sentences for the methods section. `unit` is that of `label_delay`."""
        return (
            "Training came strictly before testing, which is the first of the three rules of "
            f"TESSERACT (Pendlebury et al., 2019). Each stage's new labelled {self.sample}s were "
            "scored by the model that the stage before had left. "
            f"They joined the training data when their labels arrived, after a delay of "
            f"{self.say(facts, 'label_delay')} {unit}. The search saw only the first "
            f"{self.say(facts, 'search_stages')} stages and the labels that were known by their "
            "end, and the tables use the later stages."
        )
