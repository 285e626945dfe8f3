"""One trial: what it is asked to do, and the record that it leaves."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pandas as pd

from cgl.settings import Settings
from cgl.settings.identity import dataset_key, trial_id

Phase = Literal["search", "confirm"]
Row = dict[str, Any]
#: The `error` of a trial that would fail in the same way again starts with this.
DIVERGED = "diverged"


def signed(objective: str, value: float) -> float:
    """A value of the objective, such that more is better and the last bits decide no tie."""
    return round(-value if objective == "FM" else value, 12)


@dataclass(frozen=True)
class Limits:
    """The validation scores below which a search trial is pruned."""

    objective: str
    least: dict[int, float]  # by stage, as `signed` gives them

    def stop(self, course: list[dict[str, float]]) -> int | None:
        """The stage after which a trial with these validation metrics is pruned, if it is."""
        for stage, least in sorted(self.least.items()):
            if (
                stage <= len(course)
                and signed(self.objective, course[stage - 1][self.objective]) < least
            ):
                return stage
        return None


@dataclass(frozen=True)
class Trial:
    """One cell, one seed and one setting of the searched fields, through all stages."""

    id: str
    dataset_key: str
    phase: Phase
    settings: Settings  # with the engine settled
    seed: int
    cell: str = ""  # for people
    limits: Limits | None = None

    @classmethod
    def plan(
        cls, fingerprint: str, phase: Phase, settings: Settings, seed: int, cell: str = ""
    ) -> Self:
        """The trial of these settings on the data that has this fingerprint."""
        key = dataset_key(fingerprint, settings, seed)
        return cls(trial_id(fingerprint, settings, seed), key, phase, settings, seed, cell)

    @property
    def name(self) -> str:
        """A short description for people."""
        return f"{self.cell} seed {self.seed}"

    def row(self, **results: Any) -> Row:
        """Its row in `trials.parquet`."""
        settings = self.settings
        head = {"trial": self.id, "phase": self.phase, "seed": self.seed}
        tail = {
            "settings": settings.model_dump_json(),
            "plugins": json.dumps({each.name: each.digest for each in settings.plugged().values()}),
            "dataset_key": self.dataset_key,
        }
        return head | settings.as_built_ins_read_it().model_dump(warnings=False) | tail | results

    def failure(self, error: str) -> "Record":
        """The record of a trial that gave no result."""
        return Record(self.row(status="failed", error=error))


@dataclass
class Record:
    """What is stored of one trial."""

    row: Row
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by the name of the table
