"""The memory of every replay method: a budget, what it is counted over, and who gets a place."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from cgl.api.part import Fields
from cgl.api.samples import Samples

#: What a budget is counted over: each class, each stage, each class of each stage, or everything.
MemoryPer = Literal["class", "stage", "class_and_stage", "total"]


class MemoryFields(Fields):
    """The field of a strategy whose budget is always for each class.

    Fields:
        memory_budget: How many samples the memory holds, for each of what `memory_per` names.
    """

    memory_budget: int = Field(100, ge=0)


class Memory:
    """A table of remembered samples, with at most `budget` rows in each group that `per` names.

    A stage fills it in two steps. `admit_random` or `admit_best` decides who stays and who enters,
    and returns those that enter. `store` then takes what is kept of them: samples in any form,
    further columns such as logits, or both.

    Attributes:
        ids, labels, stages: Of each member, its name, its class and the stage at which it entered.
        samples: What is stored of the members, or `None` while no samples have been stored.
        columns: The further columns by their names, each with a row for each member.
    """

    class Fields(MemoryFields):
        """Derive a strategy's `Fields` from this, to compare it with others at equal memory.

        Fields:
            memory_per: What the budget is counted over: each `class` over all stages, each `stage`,
                each `class_and_stage`, or the `total`. It is `class` wherever a grid gives
                `memory_budget` alone.
        """

        memory_per: MemoryPer = "class"

    def __init__(self, budget: int, per: MemoryPer = "class") -> None:
        self.Fields.parse({"memory_budget": budget, "memory_per": per})
        self.budget, self.per = budget, per
        self.ids = np.empty(0, str)
        self.labels = np.empty(0, np.int32)
        self.stages = np.empty(0, np.int32)
        self.samples: Samples | None = None
        self.columns: dict[str, np.ndarray] = {}
        self._tickets = np.empty(0)  # a random number for each member; the lowest of a group stay
        self._seen = np.empty(0, str)  # a second ticket would give a sample a second chance

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def per_class(self) -> bool:
        """Whether each class has places of its own."""
        return self.per in ("class", "class_and_stage")

    @property
    def per_stage(self) -> bool:
        """Whether each stage has places of its own."""
        return self.per in ("stage", "class_and_stage")

    def places(self, labels: np.ndarray, stages: np.ndarray | int) -> int:
        """How many places the budget gives to samples of these classes and stages together."""
        return self.budget * len(np.unique(self._groups(labels, stages)))

    def rivals(self, labels: np.ndarray, stage: int) -> np.ndarray:
        """Whether each member competes for its place with newcomers of these classes."""
        return np.isin(self._groups(self.labels, self.stages), self._groups(labels, stage))

    def admit_random(self, stage: int, offered: Samples, random: np.random.Generator) -> Samples:
        """Keep a uniform sample of all that each group was ever offered. Returns those that enter.

        A sample has one chance to enter a group, when it is first offered to it.
        """
        return offered[self._draw(stage, offered, random)[1]]

    def admit_best(
        self, stage: int, offered: Samples, rule: Callable[[Samples], np.ndarray]
    ) -> Samples:
        """Keep the best of each group. Returns those that enter.

        `rule(candidates)` returns their positions, the best first. The candidates are a group's
        stored samples followed by its offered ones, and it is asked only if they do not all fit.
        """
        held = self._groups(self.labels, self.stages)
        arriving = self._groups(offered.labels, stage)
        stays, enter = np.ones(len(self), bool), np.empty(0, np.int64)
        for group in np.unique(arriving):
            old, new = np.flatnonzero(held == group), np.flatnonzero(arriving == group)
            best = np.arange(len(old) + len(new))
            if len(best) > self.budget:
                candidates = self.samples[old] + offered[new] if self.samples else offered[new]
                best = rule(candidates)[: self.budget]
            stays[old] = np.isin(np.arange(len(old)), best)
            enter = np.append(enter, new[best[best >= len(old)] - len(old)])
        self.keep(stays)
        return self.admit(stage, offered[enter])

    def admit(self, stage: int, chosen: Samples) -> Samples:
        """Let all of these enter, for a method that keeps to the budget by a rule of its own."""
        self._append(stage, chosen, np.zeros(len(chosen)))
        return chosen

    def store(self, samples: Samples | None = None, **columns: np.ndarray) -> None:
        """Take what is kept of those that have just entered, in their order."""
        if samples is not None:
            self.samples = self.samples + samples if self.samples else samples
        for name, rows in columns.items():
            self.columns[name] = np.concatenate([self.columns.get(name, rows[:0]), rows])
        for name, column in {"samples": self.samples, **self.columns}.items():
            if column is not None and len(column) != len(self):
                raise ValueError(f"the memory has {len(self)} members, but {len(column)} {name}")

    def keep(self, members: np.ndarray) -> None:
        """Forget all but these members, which are given as positions or as a mask."""
        self.ids, self.labels = self.ids[members], self.labels[members]
        self.stages, self._tickets = self.stages[members], self._tickets[members]
        self.samples = None if self.samples is None else self.samples[members]
        self.columns = {name: column[members] for name, column in self.columns.items()}

    def compact(self) -> None:
        """Put the stored samples on one graph, as `Samples.compacted` does."""
        if self.samples:
            self.samples = self.samples.compacted()

    def _groups(self, labels: np.ndarray, stages: np.ndarray | int) -> np.ndarray:
        """A number for each sample, which is equal where two compete for the same places."""
        by_stage = np.asarray(stages, np.int64) * self.per_stage
        return by_stage * 2**32 + labels * self.per_class

    def _draw(
        self, stage: int, offered: Samples, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the members that stay, and of the offered samples that enter."""
        fresh, held = self._first_offers(offered.distinct_ids), len(self)
        groups = np.append(
            self._groups(self.labels, self.stages), self._groups(offered.labels[fresh], stage)
        )
        tickets = np.append(self._tickets, random.random(len(fresh)))
        order = np.lexsort((tickets, groups))
        rank = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        kept = np.sort(order[rank < self.budget])
        stay, winners = kept[kept < held], kept[kept >= held]
        enter = fresh[winners - held]
        self.keep(stay)
        self._append(stage, offered[enter], tickets[winners])
        return stay, enter

    def _first_offers(self, ids: np.ndarray) -> np.ndarray:
        """The positions of those that their group has not seen before. A made sample has no id."""
        first = np.zeros(len(ids), bool)
        first[np.unique(ids, return_index=True)[1]] = True
        if not self.per_stage:
            first &= ~np.isin(ids, self._seen)
            self._seen = np.union1d(self._seen, ids)
        return np.flatnonzero(first | (ids == ""))

    def _append(self, stage: int, chosen: Samples, tickets: np.ndarray) -> None:
        self.ids = np.append(self.ids, chosen.ids)
        self.labels = np.append(self.labels, chosen.labels.astype(np.int32))
        self.stages = np.append(self.stages, np.full(len(chosen), stage, np.int32))
        self._tickets = np.append(self._tickets, tickets)


class Reservoir(Memory):
    """The uniform rule for each class, for a strategy that holds the samples itself."""

    def __init__(self, budget: int) -> None:
        super().__init__(budget, "class")

    def draw(self, offered: Samples, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the members that stay, and of the offered samples that enter.

        The members are then the former followed by the latter.
        """
        return self._draw(0, offered, random)
