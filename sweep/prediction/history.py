"""Which stages and labels a network's models are trained on, from the start or from a saved past.

Nothing here lets later data change an earlier stage. That is why a resumed run equals one that
was never interrupted.
"""

import hashlib
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from cgl.benchmarks.transactions.moments import written
from cgl.benchmarks.transactions.stages import StageCache
from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.common.phrases import typed
from cgl.common.randomness import subseed
from cgl.io.transactions.network import NORMAL, PHISHING, TransactionNetwork
from cgl.settings import Settings
from cgl.tasks.dataset import SPLITS, Dataset
from sweep.prediction.saved import Past

_HELD_OUT = 0.2
_AFRESH = "To train from the first stage, leave out --resume"


class TrainingPlan:
    """A network's stages, and the part that each label plays.

    Args:
        network: All the data.
        settings: The sweep's, which cut the stages unless `starts` or `past` does.
        starts: The beginnings of all stages, or with `past`, of those that follow it.
        past: That of the saved model which is resumed. Raises `InputError` if its transactions
            have changed.
    """

    def __init__(
        self,
        network: TransactionNetwork,
        settings: Settings,
        starts: tuple[float, ...],
        past: Past | None,
    ) -> None:
        self.network = network
        benchmark = settings.benchmark.code(network)
        #: When each account's label reaches training.
        self.known_at = benchmark.label_times(settings.benchmark.fields, network)
        self.label, self.names = network.label, pd.Index(network.accounts)
        #: The first saved stage, from 1, with a label that differs from the saved one, and how.
        self.first_changed, self.change = np.inf, ""
        if past:
            self._check_transactions(past)
            self._compare_labels(past)
            self.starts = past.stage_starts + self._later_starts(past, starts)
        else:
            self.starts = list(starts) or self._usual_starts(settings)
        self.held_out = self._held_out()

    def tickets(self, purpose: str) -> np.ndarray:
        """A random number below 1 for each account, which depends on its name alone."""
        return pd.util.hash_array(self._hashes ^ np.uint64(subseed(0, purpose))) / 2.0**64

    def for_training(self, until: float = np.inf) -> TransactionNetwork:
        """The network without the held-out labels, or those that are known after `until`."""
        hidden = self.held_out | (self.known_at > until)
        return replace(self.network, label=np.where(hidden, UNLABELLED, self.label))

    def past(self, settings: Settings) -> Past:
        """What to save with models that have been trained through all its stages."""
        end = float(self.network.time[-1])
        known = (self.label != UNLABELLED) & (self.known_at <= end)
        return Past(
            settings=_lasting(settings),
            stage_starts=self.starts,
            end=end,
            transactions=self._transactions(self.starts, end),
            labels=dict(zip(self.network.accounts[known], self.label[known].tolist(), strict=True)),
        )

    @cached_property
    def _hashes(self) -> np.ndarray:
        return pd.util.hash_array(self.network.accounts, categorize=False)

    def _usual_starts(self, settings: Settings) -> list[float]:
        stages = StageCache(self.network).stages(settings.benchmark.fields)
        later = stages.start[np.diff(stages.bounds) > 0][1:]
        return [float(self.network.time[0]), *later.tolist()]

    def _later_starts(self, past: Past, given: tuple[float, ...]) -> list[float]:
        """The first begins as the saved stages end, so that no label falls between the two."""
        if given and given[0] <= past.end:
            raise InputError(
                f"with --resume, --stage-starts cuts the new transactions alone, so it must begin "
                f"after the last saved one ({written(past.end)})"
            )
        new = self.network.time[self.network.time > past.end]
        if not len(new):
            return list(given)
        return [min(past.end // 1 + 1, float(new[0])), *(each for each in given if each > new[0])]

    def _held_out(self) -> np.ndarray:
        """A fifth of the labels, but none of a class that a stage would be left too few of."""
        held = (self.label != UNLABELLED) & (self.tickets("calibration") < _HELD_OUT)
        stage = np.searchsorted(self.starts, self.known_at, side="right")
        stage[self.known_at > self.network.time[-1]] += 1
        for label in (NORMAL, PHISHING):
            own = self.label == label
            left = np.bincount(stage[own & ~held], minlength=stage.max() + 1)
            held[own & (left[stage] < len(SPLITS))] = False
        return held

    def _transactions(self, starts: list[float], end: float) -> list[tuple[int, str]]:
        network, found = self.network, []
        bounds = [0, *np.searchsorted(network.time, starts[1:])]
        for first, last in pairwise([*bounds, np.searchsorted(network.time, end, side="right")]):
            digest = hashlib.sha256()
            for accounts in (network.sender, network.receiver):
                digest.update(self._hashes[accounts[first:last]].tobytes())
            for numbers in (network.time, network.amount):
                digest.update(numbers[first:last].tobytes())
            found.append((int(last - first), digest.hexdigest()))
        return found

    def _check_transactions(self, past: Past) -> None:
        now = self._transactions(past.stage_starts, past.end)
        for stage, (saved, found) in enumerate(zip(past.transactions, now, strict=True)):
            if saved != found:
                change = f"were {saved[0]:,} and are now {found[0]:,}"
                raise InputError(
                    f"the transactions of its stage {stage + 1}, which began at "
                    f"{written(past.stage_starts[stage])}, "
                    f"{'have changed' if saved[0] == found[0] else change}. The data must hold "
                    f"exactly the same ones up to {written(past.end)}. {_AFRESH}"
                )

    def _compare_labels(self, past: Past) -> None:
        saved = pd.Series(past.labels).reindex(self.names, fill_value=UNLABELLED).to_numpy()
        now = np.where(self.known_at <= past.end, self.label, UNLABELLED)
        if len(changed := np.flatnonzero(saved != now)):
            first = changed[self.known_at[changed].argmin()]
            stage = np.searchsorted(past.stage_starts, self.known_at[first], side="right")
            self.first_changed = int(stage)
            self.change = (
                f"labels of saved stages that are new, changed or withdrawn: {len(changed):,}, "
                f"such as that of {self.names[first]}"
            )


def check_settings(past: Past, settings: Settings) -> None:
    """Raise `InputError` unless the saved model had these."""
    now = _lasting(settings)
    for name in sorted(now.keys() & past.settings.keys(), key=lambda each: each != "strategy"):
        if now[name] != past.settings[name]:
            raise InputError(
                f"it was trained with {name} = {typed(past.settings[name])}, and this run has "
                f"{typed(now[name])}; name the same sweep, cell and device. {_AFRESH}"
            )


def trained_on(dataset: Dataset) -> dict[int, str]:
    """For each stage, a hash of the accounts and labels that were offered for training up to it."""
    offered = dataset.members().query("split == 'train'")[["stage", "sample", "label"]]
    digest, hashes = hashlib.sha256(), {}
    for stage in range(1, len(dataset) + 1):
        rows = offered[offered["stage"] == stage]
        digest.update(rows.to_csv(index=False, header=stage == 1).encode())
        hashes[stage] = digest.hexdigest()
    return hashes


def _lasting(settings: Settings) -> dict[str, bool | int | float | str]:
    moving = ("stages", "stage_starts", "dataset")
    return {name: value for name, value in settings.active.items() if name not in moving}
