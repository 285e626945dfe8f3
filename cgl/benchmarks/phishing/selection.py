"""Choose each stage's centre accounts: balanced sampling and the split."""

from dataclasses import dataclass

import numpy as np

from cgl.api.strategy import Centres
from cgl.benchmarks.phishing.fields import PROTOCOLS, PhishingFields
from cgl.benchmarks.transactions.stages import Stages
from cgl.common.errors import InputError
from cgl.common.randomness import stream
from cgl.io.transactions.network import NORMAL, PHISHING
from cgl.tasks.dataset import SPLITS

Parts = list[np.ndarray]  # accounts, one array for each of SPLITS


@dataclass(frozen=True)
class Selection:
    """The centres of every stage, and what the user should know about how they were found."""

    stages: list[Parts]
    notes: list[str]


def negatives_are_labelled(stages: Stages, settings: PhishingFields) -> bool:
    """Whether negatives are accounts labelled normal. If there is none, any account can be one."""
    return settings.negatives == "normal" and bool((stages.network.label == NORMAL).any())


def candidates(stages: Stages, settings: PhishingFields) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the accounts that may serve as negatives, and as positives."""
    label = stages.network.label
    negative = label == NORMAL if negatives_are_labelled(stages, settings) else label != PHISHING
    return negative, label == PHISHING


def select(stages: Stages, settings: PhishingFields, centres: Centres, seed: int) -> Selection:
    """Choose the centres of all stages. Raises `InputError` for a stage that cannot be split."""
    selector = _Selector(stages, settings, seed)
    chosen = [selector.stage(stage, centres) for stage in range(stages.count)]
    if settings.subsample == "strict":
        strict = settings.model_copy(update=PROTOCOLS["strict"] | {"subsample": "none"})
        chosen = _shrink(chosen, select(stages, strict, centres, seed).stages, stages, seed)
    notes = []
    if settings.negatives == "normal" and not negatives_are_labelled(stages, settings):
        notes.append("No account is labelled normal, so any unlabelled one may be a negative.")
    remedy = {"cut": "phishing accounts were cut to match", "weight": "the classes are weighted"}
    for kind, short in selector.short.items():
        if short:
            notes.append(
                f"Too few {kind} negatives in stage {', '.join(map(str, sorted(short)))}: "
                f"all were taken, and {remedy[settings.balance]}."
            )
    return Selection(chosen, notes)


def _shrink(chosen: list[Parts], strict: list[Parts], stages: Stages, seed: int) -> list[Parts]:
    """Cut each set at random to the size that it has in `strict`, keeping its classes balanced."""
    phishing = stages.network.label == PHISHING

    def cut(stage: int, part: int) -> np.ndarray:
        accounts = stream(seed, "subsample", stage, part).permutation(chosen[stage][part])
        positive = phishing[accounts]
        turn = np.where(positive, np.cumsum(positive), np.cumsum(~positive))
        return np.sort(accounts[np.argsort(turn, kind="stable")][: len(strict[stage][part])])

    return [[cut(stage, part) for part in range(len(SPLITS))] for stage in range(len(chosen))]


class _Selector:
    """Chooses the centres stage by stage, and notes in `short` where negatives ran out."""

    def __init__(self, stages: Stages, settings: PhishingFields, seed: int) -> None:
        self._stages, self._settings, self._seed = stages, settings, seed
        self._classes = candidates(stages, settings)
        self._new: list[np.ndarray] = []
        self._part = np.zeros(len(stages.origin), np.int8)  # stays 0 unless split by account
        self.short: dict[str, set[int]] = {"new": set(), "reappearing": set()}

    def stage(self, stage: int, centres: Centres) -> Parts:
        """The centres of one stage. Call for the stages in order."""
        arrivals = self._stages.arrivals[stage]
        self._check(stage, arrivals)
        if self._settings.split == "account":
            self._split_by_account(stage, arrivals)
        self._new.append(self._match(arrivals, stage, stage))

        earlier = [np.empty(0, np.int64)]
        if centres == "all":
            earlier += self._new[:stage]
        elif centres == "reappearing":
            pools = self._stages.returning(stage)
            earlier += [self._match(pool, stage, j) for j, pool in enumerate(pools)]

        new = self._split(self._new[stage], stage, "new")
        old = self._split(np.concatenate(earlier), stage, "old")
        if self._settings.heldout == "shared":
            old[1:] = [part[:0] for part in old[1:]]
        return [np.union1d(*pair) for pair in zip(new, old, strict=True)]

    def _check(self, stage: int, arrivals: np.ndarray) -> None:
        negative, positive = (int(mask[arrivals].sum()) for mask in self._classes)
        need = "at least 3, for training, validation and test"
        if positive < len(SPLITS):
            raise InputError(
                f"stage {stage + 1} has {positive} new phishing accounts and needs {need}; "
                "lower `stages`, or change `partition` or `stage_starts`"
            )
        if negative < len(SPLITS):
            wider = ", or set negatives=any" if self._settings.negatives == "normal" else ""
            raise InputError(
                f"stage {stage + 1} has {negative or 'no'} negatives among its new accounts "
                f"and needs {need}; lower `stages`{wider}"
            )

    def _sizes(self, count: int) -> tuple[int, int]:
        """How many of `count` accounts go to validation and to test: from 3 up, one at least."""
        if count < len(SPLITS):
            return 0, 0
        val = min(max(1, round(self._settings.val_share * count)), count - 2)
        return val, min(max(1, round(self._settings.test_share * count)), count - 1 - val)

    def _split_by_account(self, stage: int, arrivals: np.ndarray) -> None:
        """Validation comes from `split_seed`, so no seed tests an account that guided a search."""
        for label, mask in enumerate(self._classes):
            shuffle = stream(self._settings.split_seed, "validation", stage, label)
            accounts = shuffle.permutation(arrivals[mask[arrivals]])
            val, test = self._sizes(len(accounts))
            rest = stream(self._seed, "test", stage, label).permutation(accounts[val:])
            self._part[accounts[:val]] = SPLITS.index("val")
            self._part[rest[:test]] = SPLITS.index("test")

    def _match(self, pool: np.ndarray, stage: int, origin: int) -> np.ndarray:
        """The pool's phishing accounts and one negative for each, matched within each split."""
        chosen, parts = [], self._part[pool]
        for part in range(len(SPLITS)):
            members = pool[parts == part]
            negative, positive = (members[mask[members]] for mask in self._classes)
            rng = stream(self._seed, "negatives", stage, origin, part)
            if len(negative) >= len(positive):
                negative = rng.choice(negative, len(positive), replace=False)
            elif origin == stage or part == 0 or self._settings.heldout == "own":  # else unused
                self.short["new" if origin == stage else "reappearing"].add(stage + 1)
                if self._settings.balance == "cut":
                    positive = rng.choice(positive, len(negative), replace=False)
            chosen += [negative, positive]
        return np.sort(np.concatenate(chosen))

    def _split(self, accounts: np.ndarray, stage: int, kind: str) -> Parts:
        part = self._part[accounts]
        if self._settings.split == "stage":
            for label, mask in enumerate(self._classes):
                rng = stream(self._seed, "split", stage, kind, label)
                members = rng.permutation(np.flatnonzero(mask[accounts]))
                val, test = self._sizes(len(members))
                part[members[:val]] = SPLITS.index("val")
                part[members[val : val + test]] = SPLITS.index("test")
        return [accounts[part == index] for index in range(len(SPLITS))]
