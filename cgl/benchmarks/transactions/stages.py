"""Cut a network's history into stages."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from cgl.benchmarks.transactions.fields import NetworkFields
from cgl.benchmarks.transactions.moments import moments, written
from cgl.common.errors import InputError
from cgl.common.once import Once
from cgl.io.transactions.network import PHISHING, TransactionNetwork


class Stages:
    """A network cut in time. Stages count from 0 here, and from 1 wherever a user sees them."""

    def __init__(
        self, network: TransactionNetwork, count: int, partition: str, starts: str = ""
    ) -> None:
        self.network = network
        self.count = count
        if count > 1 and network.time[0] == network.time[-1]:
            raise InputError(
                f"every transaction has the same timestamp ({network.time[0]:.15g} in Unix "
                "seconds), so the log cannot be cut into stages; check its column of times, which "
                "a spreadsheet may have rounded, or name another with --column timestamp=NAME"
            )
        arrivals = np.sort(network.born[network.label == PHISHING])
        if len(arrivals) < count:
            raise InputError(
                f"the data has {len(arrivals)} phishing accounts with a transaction, "
                f"fewer than the {count} stages; check the labels, or lower `stages`"
            )
        if starts:
            self.start = _given_starts(starts, network.time)
        elif partition == "positives":
            self.start = np.array([run[0] for run in np.array_split(arrivals, count)])
        else:
            self.start = np.linspace(network.time[0], network.time[-1], count, endpoint=False)
        self.start[0] = network.time[0]
        #: The stage in which each account is new.
        self.origin = np.searchsorted(self.start, network.born, side="right") - 1
        self._short_origin = self.origin.astype(np.int16)
        #: Stage i holds the transactions `bounds[i]:bounds[i + 1]`.
        self.bounds = np.append(np.searchsorted(network.time, self.start), len(network.time))
        self._returning: Once[list[np.ndarray]] = Once()

    @cached_property
    def arrivals(self) -> list[np.ndarray]:
        """For each stage, the accounts that are new in it, in order."""
        return self._by_origin(np.arange(len(self.origin)))

    def new_by_stage(self, accounts: np.ndarray) -> np.ndarray:
        """How many of these accounts, given as a mask or as indices, are new in each stage."""
        return np.bincount(self.origin[accounts], minlength=self.count)

    def returning(self, stage: int) -> list[np.ndarray]:
        """For each earlier stage, those of its `arrivals` that transact in `stage`."""
        return self._returning.get(stage, lambda: self._by_origin(self.active[stage])[:stage])

    def _by_origin(self, accounts: np.ndarray) -> list[np.ndarray]:
        origin = self._short_origin[accounts]  # NumPy sorts short integers in one pass
        order = np.argsort(origin, kind="stable")
        return np.split(
            accounts[order],
            np.searchsorted(origin[order], np.arange(1, self.count, dtype=np.int16)),
        )

    @cached_property
    def active(self) -> list[np.ndarray]:
        """For each stage, the accounts that transact in it, in order."""
        found = []
        for first, last in pairwise(self.bounds):
            seen = np.zeros(len(self.origin), bool)
            seen[self.network.sender[first:last]] = seen[self.network.receiver[first:last]] = True
            found.append(np.flatnonzero(seen))
        return found

    def survives_drop(self, drop_old_to_old: bool) -> np.ndarray:
        """Which transactions the scenario `edges=drop` keeps."""
        sender_new, receiver_new = self._new_ends
        return sender_new & receiver_new if drop_old_to_old else sender_new == receiver_new

    @cached_property
    def _new_ends(self) -> list[np.ndarray]:
        stage = np.repeat(np.arange(self.count, dtype=np.int16), np.diff(self.bounds))
        origin = self._short_origin
        return [origin[end] == stage for end in (self.network.sender, self.network.receiver)]

    def reappearing(self) -> np.ndarray:
        """[j, i] counts the phishing accounts that are new in stage j and active in stage i."""
        phishing = self.network.label == PHISHING
        return np.stack([self.new_by_stage(now[phishing[now]]) for now in self.active], axis=1)


def _given_starts(text: str, time: np.ndarray) -> np.ndarray:
    starts = np.array(moments(text))
    if time[0] < starts[0]:
        raise InputError(
            f"stage_starts begins with {written(starts[0])}, after the first transaction "
            f"({written(time[0])}); it must list the beginning of the first stage too"
        )
    sizes = np.diff(np.searchsorted(time, starts), append=len(time))
    if not sizes.all():
        raise InputError(
            f"stage_starts: the stage that begins at {written(starts[sizes.argmin()])} has no "
            f"transaction; the data run from {written(time[0])} to {written(time[-1])}"
        )
    return starts


class StageCache:
    """Cuts a network into stages, and keeps the result for all settings that cut it alike."""

    classes = ("normal", "phishing")

    def __init__(self, network: TransactionNetwork) -> None:
        self.network = network
        self._stages: Once[Stages] = Once()

    @cached_property
    def largest_component(self) -> TransactionNetwork:
        """The part of the network that `component=largest` keeps."""
        return self.network.largest_component()

    def stages(self, settings: NetworkFields) -> Stages:
        """The chosen component, cut into stages."""
        network = self.network if settings.component == "all" else self.largest_component
        key = (network, settings.stages, settings.partition, settings.stage_starts)
        return self._stages.get(key, lambda: Stages(*key))
