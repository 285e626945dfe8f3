"""How tables, figures and sheets mark the runs that collapsed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from cgl.evaluation.collapse import Collapse
from sweep.config.grid import Values
from sweep.reporting import words
from sweep.reporting.document import Entry
from sweep.reporting.inference import median
from sweep.storage.reader import Run

MARK = "‡"
#: By the number of seeds, the percentage of 95% intervals that hold the true mean when one run in
#: five collapses. scripts/interval_coverage.py measures them.
COVERAGE = {3: 53, 5: 67, 10: 88}
UNRELIABLE = (
    "Means, intervals and tests are unreliable where runs collapse: in a simulation in which one "
    f"run in five does, a 95% interval holds the true mean only {COVERAGE[3]}% of the time with "
    f"three seeds, {COVERAGE[5]}% with five and {COVERAGE[10]}% with ten."
)
#: The types of `run_columns`. A run that did not finish has no value in them.
RUN_COLUMNS = {
    "collapsed": "boolean",
    "collapse_stage": "Int64",
    "recovered": "boolean",
    "stages_collapsed": "Int64",
}
_MOST_STAGES_LISTED = 3


@dataclass(frozen=True)
class Collapses:
    """The collapses among the finished runs behind one number."""

    runs: list[Collapse]

    @classmethod
    def of(cls, runs: Iterable[Run]) -> Self:
        """The collapses of these runs. A trial that several cells share counts once."""
        found = {run.row["trial"]: run.measures for run in runs if run.row and run.measures}
        return cls([each.collapse for each in found.values()])

    @property
    def lasting(self) -> list[int]:
        """For each run that ends collapsed, the stage at which that began."""
        return sorted(each.since for each in self.runs if each.since is not None)

    @property
    def recovered(self) -> list[int]:
        """For each run that collapsed and recovered, the stage at which it first collapsed."""
        return sorted(each.first_fall for each in self.runs if each.first_fall and each.recovered)

    @property
    def note(self) -> str:
        """Such as `2 of 5 collapsed at stages 4 and 9`. Empty if no run ever collapsed."""
        parts = []
        if self.lasting:
            count = f"{len(self.lasting)} of {len(self.runs)}"
            parts.append(f"{count} collapsed at {_stages(self.lasting)}")
        if self.recovered:
            count = f"{len(self.recovered)} of {len(self.runs)}"
            parts.append(f"{count} recovered from {_stages(self.recovered)}")
        return "; ".join(parts)

    @property
    def mark(self) -> str:
        """The sign beside a number that takes in a run that ends collapsed."""
        return MARK if self.lasting else ""

    def columns(self) -> Values:
        """Its columns in a CSV file."""
        return {
            "collapsed": len(self.lasting),
            "recovered": len(self.recovered),
            "collapse_note": self.note or "none",
        }

    def marked(self, entry: Entry, values: Iterable[float] = ()) -> Entry:
        """`entry` with the mark and the note, and the median of `values` beside a collapse."""
        notes = [entry.note, self.note]
        if self.lasting and len(values := list(values)) > 1:
            notes.append(f"median {words.percent(median(values))}")
        return replace(entry, marks=entry.marks + self.mark, note="; ".join(filter(None, notes)))

    @property
    def key(self) -> str:
        """The sentences that explain the notes in a caption. Empty if there are none."""
        sentences = []
        if self.lasting:
            sentences.append(
                f"{MARK}: a collapsed run predicts one class from the stage shown on; a 95% "
                f"interval may then hold the mean only {COVERAGE[3]}% of the time at three seeds."
            )
        if self.recovered:
            sentences.append("A run that recovered predicted one class after the stage shown.")
        return " ".join(sentences)


def run_columns(collapse: Collapse) -> Values:
    """The columns of a single run in a CSV file. `collapse_stage` is where a lasting one began."""
    return {
        "collapsed": collapse.lasting,
        "collapse_stage": collapse.since,
        "recovered": collapse.recovered,
        "stages_collapsed": len(collapse.stages),
    }


def _stages(stages: list[int]) -> str:
    if len(set(stages)) == 1:
        return f"stage {stages[0]}"
    if len(set(stages)) > _MOST_STAGES_LISTED:
        return f"stages {stages[0]} to {stages[-1]}"
    return f"stages {words.listed(stages)}"
