"""Training that later trials can use, in Ray's object store.

A worker sends what it has trained with its reply, and the driver stores it. So the driver owns all
objects, and no worker ever waits for another. What cannot be found is trained again.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from cgl.learners.gnn.sharing import Trained
from sweep.storage.manifest import versions
from sweep.storage.trial import Family, Trial

MOST_BYTES = 2**29  # of a whole sweep
_MOST_OF_A_TRIAL = MOST_BYTES // 4
# Round figures for the time that it takes to store weights.
_SECONDS_EACH, _BYTES_A_SECOND = 2e-4, 3e8
#: How many times as long their training must have taken, by whether it is likely to be used.
_LEAST_GAIN = {True: 3, False: 50}


@dataclass
class Contribution:
    """A trial's trainings, by whether others are likely to use them, and the time it saved."""

    trainings: dict[bool, dict[str, Trained]] = field(default_factory=dict)
    seconds_saved: float = 0.0


class _Parcel(NamedTuple):
    """Some trainings of one trial, as one object."""

    family: str
    keys: frozenset[str]
    reference: Any
    size: int


def _size(trained: Trained) -> int:
    return sum(each.nbytes for each in trained.state.values())


@cache
def _libraries() -> str:
    return str(versions())


class WorkerStore:
    """The `TrainingStore` of one trial. It sees what its family had stored when it began."""

    def __init__(self, catalogue: Any, family: Family, processor: str) -> None:
        self.machine = f"{processor} {_libraries()}"
        self.wanted_epochs: Collection[int] = family.epochs
        self.contribution = Contribution()
        self._listing = catalogue.get.remote(family.name)
        self._room = _MOST_OF_A_TRIAL

    def __contains__(self, key: str) -> bool:
        return key in self._references

    def get(self, key: str) -> Trained | None:
        """The training of this name, whose arrays are read-only."""
        if key in self:
            with suppress(RayError):
                trained: Trained = ray.get(self._references[key])[key]
                self.contribution.seconds_saved += trained.seconds
                return trained
        return None

    def put(self, key: str, trained: Trained, likely: bool) -> None:
        """Keep it for the reply, if there is room and storing it can pay."""
        size = _size(trained)
        pays = trained.seconds >= _LEAST_GAIN[likely] * (_SECONDS_EACH + size / _BYTES_A_SECOND)
        if pays and size <= self._room:
            self._room -= size
            self.contribution.trainings.setdefault(likely, {})[key] = trained

    @cached_property
    def _references(self) -> dict[str, Any]:
        with suppress(RayError):
            return {key: ref for keys, ref in ray.get(self._listing) or () for key in keys}
        return {}


class SharedTrainings:
    """The driver's trainings. Over `most_bytes` it drops the oldest, the unlikely ones first."""

    def __init__(self, catalogue: Any, most_bytes: int = MOST_BYTES) -> None:
        self._catalogue, self._most_bytes = catalogue, most_bytes
        self._by_family: dict[str, dict[int, _Parcel]] = {}
        self._by_age: dict[bool, dict[int, _Parcel]] = {False: {}, True: {}}
        self._count = self.bytes = 0
        self.seconds_saved = 0.0

    def add(self, trial: Trial, contribution: Contribution) -> float:
        """Move a trial's trainings out of its reply. Returns what it saved."""
        if not trial.family:
            return 0.0
        self.seconds_saved += contribution.seconds_saved
        family, changed = trial.family.name, set()
        while contribution.trainings:
            likely, trainings = contribution.trainings.popitem()
            size = sum(map(_size, trainings.values()))
            with suppress(RayError):  # the object store is full
                parcel = _Parcel(family, frozenset(trainings), ray.put(trainings), size)
                self._count, self.bytes = self._count + 1, self.bytes + size
                self._by_family.setdefault(family, {})[self._count] = parcel
                self._by_age[likely][self._count] = parcel
                changed.add(family)
        while self.bytes > self._most_bytes:
            number, parcel = next(iter((self._by_age[False] or self._by_age[True]).items()))
            self._drop(parcel.family, number)
            changed.add(parcel.family)
        for each in changed:
            listing = [(p.keys, p.reference) for p in self._by_family[each].values()]
            self._catalogue.put.remote(each, listing)
        return contribution.seconds_saved

    def release(self, needed: Callable[[str], bool]) -> None:
        """Free the trainings of the families that are not `needed`."""
        for family in [each for each in self._by_family if not needed(each)]:
            for number in list(self._by_family[family]):
                self._drop(family, number)
            del self._by_family[family]
            self._catalogue.drop.remote(family)

    def _drop(self, family: str, number: int) -> None:
        self.bytes -= self._by_family[family].pop(number).size
        for parcels in self._by_age.values():
            parcels.pop(number, None)
