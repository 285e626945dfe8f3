"""One trial: what it is asked to do, and the record that it leaves."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pandas as pd

from cgl.identity import dataset_key, trial_id
from cgl.settings import Settings

Phase = Literal["search", "confirm"]
#: The `error` of a trial that would fail in the same way again starts with this.
DIVERGED = "diverged"


@dataclass(frozen=True)
class Trial:
    """One cell, one seed and one setting of the searched fields, through all stages."""

    id: str
    dataset_key: str
    phase: Phase
    settings: Settings  # with the engine settled
    seed: int

    @classmethod
    def plan(cls, fingerprint: str, phase: Phase, settings: Settings, seed: int) -> Self:
        """The trial of these settings on the data that has this fingerprint."""
        key = dataset_key(fingerprint, settings, seed)
        return cls(trial_id(fingerprint, settings, seed), key, phase, settings, seed)

    @property
    def name(self) -> str:
        """A short description for people."""
        settings = self.settings
        place = filter(None, [settings.dataset, settings.edges * (settings.benchmark != "nodes")])
        return f"{settings.strategy}-{settings.gnn}-{'-'.join(place)}-seed{self.seed}"

    def row(self, **results: Any) -> dict[str, Any]:
        """Its row in `trials.parquet`."""
        head = {"trial": self.id, "phase": self.phase, "seed": self.seed}
        tail = {"settings": self.settings.model_dump_json(), "dataset_key": self.dataset_key}
        return head | self.settings.model_dump() | tail | results

    def failure(self, error: str) -> "Record":
        """The record of a trial that gave no result."""
        return Record(self.row(status="failed", error=error))


@dataclass
class Record:
    """What is stored of one trial."""

    row: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # `scores` and `predictions`
