"""One trial: what it is asked to do, and the record that it leaves."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pandas as pd

from cgl.evaluation.definitions import sign_of
from cgl.settings import Settings
from cgl.settings.identity import dataset_key, trial_id
from sweep.storage.migration import former_ids

Phase = Literal["search", "confirm"]
Row = dict[str, Any]
#: The `error` of a trial that would fail in the same way again starts with this.
DIVERGED = "diverged"


def signed(objective: str, value: float) -> float:
    """A value of the objective, such that more is better and the last bits decide no tie."""
    return round(sign_of(objective) * value, 12)


def validation_score(row: Row, metric: str) -> float:
    """A finished trial's value of any metric on its validation samples, or NaN if it has none."""
    if (value := row.get(f"val_{metric.lower()}")) is not None:
        return value
    return json.loads(row.get("validation") or "{}").get(metric, math.nan)


def method_of(row: Row) -> str:
    """A stored trial's strategy and GNN, for people."""
    return ", ".join(filter(None, (row["strategy"], row["gnn"])))


@dataclass(frozen=True)
class Limits:
    """The validation scores below which a search trial is pruned."""

    objective: str
    least: dict[int, float]  # by stage, as `signed` gives them

    def stop(self, curve: list[dict[str, float]]) -> int | None:
        """The stage after which a trial with these validation metrics is pruned, if it is."""
        for stage, least in sorted(self.least.items()):
            score = (
                curve[stage - 1].get(self.objective, math.nan) if stage <= len(curve) else math.nan
            )
            if signed(self.objective, score) < least:
                return stage
        return None


@dataclass(frozen=True)
class Family:
    """The trials that may share training with this one. They have no bearing on its result."""

    name: str
    epochs: frozenset[int]  # of those that are yet to begin


@dataclass(frozen=True)
class Trial:
    """One cell, one seed and one setting of the searched fields, through all stages."""

    id: str
    dataset_key: str
    fingerprint: str  # of its data
    phase: Phase
    settings: Settings  # with the engine and the device settled
    seed: int
    cell: str = ""  # for people
    limits: Limits | None = None
    family: Family | None = None

    @classmethod
    def plan(
        cls, fingerprint: str, phase: Phase, settings: Settings, seed: int, cell: str = ""
    ) -> Self:
        """The trial of these settings on the data that has this fingerprint."""
        key = dataset_key(fingerprint, settings, seed)
        name = trial_id(fingerprint, settings, seed)
        return cls(name, key, fingerprint, phase, settings, seed, cell)

    def among(self, stored: dict[str, Row]) -> Row | None:
        """Its row among these, under its own id or under the one that an earlier format gave it."""
        if self.id in stored or not stored:
            return stored.get(self.id)
        _, former_id = former_ids(self.fingerprint, self.settings, self.seed)
        row = stored.get(former_id)
        on_gpu = bool(row and row["device"] == "cuda")  # those ids did not tell the device
        return row if on_gpu == self.settings.on_gpu else None

    @property
    def name(self) -> str:
        """A short description for people."""
        return f"{self.cell} seed {self.seed}"

    def row(self, **results: Any) -> Row:
        """Its row in `trials.parquet`."""
        settings = self.settings
        head = {"trial": self.id, "phase": self.phase, "seed": self.seed}
        tail = {
            "settings": json.dumps(settings.flat),
            "plugins": json.dumps({each.name: each.digest for each in settings.plugins.values()}),
            "dataset_key": self.dataset_key,
        }
        # A column holds the built-in field, also where a plug-in has one of the same name.
        built_in = settings.schema.defaults(settings.benchmark.name).values
        for part in settings.declared_parts:
            built_in = built_in | ({} if part.declared.is_plugin else part.values)
        replaced = {name: built_in.get(name) for name in settings.schema.taken_by_plugins}
        return head | settings.flat | replaced | tail | results

    def failure(self, error: str) -> "Record":
        """The record of a trial that gave no result."""
        return Record(self.row(status="failed", error=error))


@dataclass
class Record:
    """What is stored of one trial."""

    row: Row
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by the name of the table
