"""Which trials can train alike. It only steers the schedule: a hash decides what is equal."""

import math
from collections import Counter
from collections.abc import Iterable

from cgl.learners.gnn.sharing import may_share
from cgl.settings import Settings
from cgl.settings.identity import digest
from sweep.config.grid import Values
from sweep.config.space import Range, Space, every_point
from sweep.search.cost import epochs_of
from sweep.storage.trial import Family, Trial

_MOST_FORESEEN = 100  # points; in a larger space two cells seldom choose the same

#: A family's name, and the epochs of one of its trials.
Member = tuple[str, int]


def member(fingerprint: str, settings: Settings, seed: int, point: Values) -> Member:
    """Trials of a family have the same data, model, training and seed, apart from the epochs."""
    values = settings.active_model | settings.active_training | point
    values = {name: float(v) if isinstance(v, int) else v for name, v in values.items()}
    values.pop("epochs", None)
    epochs = point.get("epochs", settings.training.epochs)
    return digest(fingerprint, settings.on_gpu, values, seed), epochs


def foreseen(fingerprint: str, first: Settings, space: Space, seeds: Iterable[int]) -> set[Member]:
    """What a search may yet ask for. Nothing can be foreseen of a range of learning rates."""
    if not may_share(first):
        return set()
    common = first.active_model | first.active_training
    lists = {n: [] if isinstance(v, Range) else v for n, v in space.items() if n in common}
    if math.prod(map(len, lists.values())) > _MOST_FORESEEN:
        return set()
    points = every_point(lists)
    return {member(fingerprint, first, seed, point) for seed in seeds for point in points}


def epochs_to_train(trials: Iterable[Trial]) -> list[int]:
    """The epochs that each of these trials must really train, the longest trial first.

    A strategy that restarts at each stage trains none if a longer trial passes through its weights.
    """
    epochs, groups = [], set[str]()
    for trial in sorted(trials, key=lambda each: -epochs_of(each.settings)):
        own = set()
        if may_share(trial.settings):
            family, _ = member(trial.fingerprint, trial.settings, trial.seed, {})
            own = set(_groups(trial, family)[1:])
        epochs.append(0 if own & groups else epochs_of(trial.settings))
        groups |= own
    return epochs


def _groups(trial: Trial, family: str) -> list[str]:
    """Name the groups of trials with which this one shares training.

    It shares its first stage with its family. If its strategy restarts, it also shares every stage
    with the trials that differ from it in the epochs alone.
    """
    strategy = trial.settings.strategy
    if not strategy.declared.restarts or trial.settings.training.schedule != "constant":
        return [family]
    return [family, f"{family} {trial.dataset_key} {strategy.name} {strategy.active}"]


class Families:
    """Counts the trials of each family that are to come, that run, and that have run."""

    def __init__(self) -> None:
        self._members: dict[str, Member] = {}  # by the id of an unfinished trial
        self._to_come: dict[str, Counter[int]] = {}  # by family, and then by epochs
        # These are by group, as `_groups` names them.
        self._running: dict[str, list[int]] = {}  # the epochs of each trial
        self._longest_done: dict[str, int] = {}

    def expect(self, members: Iterable[Member], count: int = 1) -> None:
        """Note that such trials may be planned later. A count of −1 takes that back."""
        for family, epochs in members:
            to_come = self._to_come.setdefault(family, Counter())
            to_come[epochs] += count
            if not to_come[epochs]:
                del to_come[epochs]
            if not to_come:
                del self._to_come[family]

    def add(self, trial: Trial) -> None:
        """Note that this trial waits to run."""
        if may_share(trial.settings):
            self._members[trial.id] = member(trial.fingerprint, trial.settings, trial.seed, {})
            self.expect([self._members[trial.id]])

    def start(self, trial: Trial) -> Family | None:
        """Note that it runs. Returns None if it is alone in its family."""
        if trial.id not in self._members:
            return None
        family, epochs = self._members[trial.id]
        self.expect([(family, epochs)], -1)
        alone = not self.needs(family) and family not in self._longest_done
        for group in _groups(trial, family):
            self._running.setdefault(group, []).append(epochs)
        return None if alone else Family(family, frozenset(self._to_come.get(family, ())))

    def end(self, trial: Trial, done: bool) -> None:
        """Note that it has finished if `done`, and else that it waits again."""
        if trial.id not in self._members:
            return
        family, epochs = self._members[trial.id]
        for group in _groups(trial, family):
            self._running[group].remove(epochs)
            if not self._running[group]:
                del self._running[group]
            if done:
                self._longest_done[group] = max(self._longest_done.get(group, 0), epochs)
        if done:
            del self._members[trial.id]
        else:
            self.expect([self._members[trial.id]])

    def needs(self, family: str) -> bool:
        """Whether an unfinished trial, planned or foreseen, is of this family."""
        return family in self._to_come or family in self._running

    def overlap(self, trial: Trial) -> int:
        """What it would repeat of running trials: nothing (0), its first stage (1) or all (2)."""
        if trial.id not in self._members:
            return 0
        family, epochs = self._members[trial.id]
        repeated = (
            number
            for number, group in enumerate(_groups(trial, family), 1)
            if self._longest_done.get(group, 0) < epochs <= max(self._running.get(group, [0]))
        )
        return max(repeated, default=0)
