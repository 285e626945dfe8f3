"""The protocol `future`: when each account is judged, and when its label is known."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cgl.api.strategy import Centres
from cgl.benchmarks.future import check_arrivals, check_search_stages
from cgl.benchmarks.phishing.fields import PhishingFields
from cgl.benchmarks.phishing.selection import candidates, negatives_are_labelled
from cgl.benchmarks.transactions.stages import Stages
from cgl.benchmarks.transactions.timed_graph import TimedGraph
from cgl.common.errors import InputError
from cgl.common.phrases import listed
from cgl.common.randomness import subseed
from cgl.evaluation.detection import fewest_negatives, negatives_needed
from cgl.graphs.sample_set import class_weights
from cgl.io.transactions.network import TransactionNetwork
from cgl.tasks.dataset import HELD_OUT
from cgl.tasks.graph.dataset import FutureSubgraphs
from cgl.tasks.graph.samples import Graphs

_DAY = 86_400
_OBSERVE = re.compile(r"stage|(?P<days>\d+(\.\d+)?) ?(d|days?)|(?P<count>\d+) ?(tx|transactions?)")


def observed(observe: str) -> tuple[float, int]:
    """The days and the transactions that a value of `observe` names, each 0 if it names none."""
    found = _OBSERVE.fullmatch(observe)
    days, count = (float(found["days"] or 0), int(found["count"] or 0)) if found else (0.0, 0)
    if not (days or count or observe == "stage"):
        raise InputError(
            f'observe = {observe!r}: write "stage", some days such as "7 days", or some '
            'transactions such as "3 transactions"'
        )
    return days, count


def moments_of(stages: Stages, observe: str, accounts: np.ndarray) -> np.ndarray:
    """How many transactions have happened when each of these accounts is judged."""
    network, (days, count) = stages.network, observed(observe)
    if days:
        return np.searchsorted(network.time, network.born[accounts] + days * _DAY, side="right")
    moments = stages.bounds[stages.origin[accounts] + 1]
    if count:  # one that has fewer transactions in its stage is judged at the end of it
        place = np.full(len(network.accounts), -1, np.int32)
        place[accounts] = np.arange(len(accounts))
        ends = place[network.sender], place[network.receiver]
        events = pd.concat(pd.Series(each[each >= 0], np.flatnonzero(each >= 0)) for each in ends)
        events = events.rename("place").reset_index().drop_duplicates().sort_values("index")
        last = events[events.groupby("place").cumcount() == count - 1]
        reached = np.searchsorted(network.time, network.time[last["index"]], side="right")
        moments[last["place"]] = np.minimum(moments[last["place"]], reached)
    return moments


def usable_from(network: TransactionNetwork, settings: PhishingFields) -> np.ndarray:
    """The time at which each account's label is known and its days of observation are over."""
    known = network.born + settings.label_delay * _DAY
    if network.reported is not None:
        known = np.where(np.isnan(network.reported), known, network.reported)
    return np.maximum(known, network.born + observed(settings.observe)[0] * _DAY)


class LabelSchedule:
    """For each account, the stages in which it is tested and trained on. Stages count from 0 here.

    Only the label and the moment of an account go into its sample, and the sample is not offered
    before both have come.
    """

    def __init__(self, stages: Stages, settings: PhishingFields) -> None:
        self._stages, self._settings, network = stages, settings, stages.network
        check_search_stages(settings.search_stages, stages.count)
        if problem := network.reading.date_problem:
            raise InputError(f"{problem}. To ignore that column, give --column reported=")
        negative, phishing = candidates(stages, settings)
        self._negatives_labelled = negatives_are_labelled(stages, settings)
        # Where any account can be a negative, so can a phishing one that is not yet reported.
        self._drawn = self._draw(negative if self._negatives_labelled else np.ones_like(negative))
        #: The accounts that are ever used. All arrays below have an entry for each of them.
        self.accounts = np.flatnonzero(phishing | self._drawn)
        self.origin, born = stages.origin[self.accounts], network.born[self.accounts]
        self.label = phishing[self.accounts].astype(np.int64)
        dates = np.nan if network.reported is None else network.reported[self.accounts]
        self.dated_early = int(np.sum(dates < born))
        #: The stage at whose end it can be trained on with its true label. It may never come.
        self.known_in = self._stage_at(usable_from(network, settings)[self.accounts])
        days = max(settings.label_delay, observed(settings.observe)[0])
        # The stage at whose end it can be trained on as a negative, for want of a report.
        self._drawn_in = self._stage_at(born + days * _DAY)

    def training(self, stage: int, centres: Centres) -> tuple[np.ndarray, np.ndarray]:
        """The positions of a stage's training accounts, and their labels as it knows them."""
        arrives = self.known_in
        if not self._negatives_labelled:
            arrives = np.where(self.label == 1, arrives, self._drawn_in)
            unreported = self._drawn[self.accounts] & (self.known_in > stage)
            arrives = np.where(unreported, self._drawn_in, arrives)
        chosen = arrives == stage
        if centres == "all":
            chosen = arrives <= stage
        elif centres == "reappearing":
            chosen |= (arrives < stage) & np.isin(self.accounts, self._stages.active[stage])
        return np.flatnonzero(chosen), (self.label * (self.known_in <= stage))[chosen]

    def scored(self, stage: int, split: str) -> tuple[np.ndarray, np.ndarray]:
        """As `training`, for the stage's new accounts that the previous stage's model scores."""
        search_stages, new = self._settings.search_stages, (self.origin == stage) & (stage > 0)
        if split == "test":
            chosen = np.flatnonzero(new & (stage >= search_stages))
            return chosen, self.label[chosen]
        known, labels = self.training(search_stages - 1, "all")
        return known[new[known]], labels[new[known]]

    def notes(self) -> list[str]:
        """What the user should know. Raises `InputError` if nothing could be learnt or tested."""
        settings, count = self._settings, self._stages.count
        first = settings.search_stages
        check_arrivals(self.origin, count, "account", "change `partition` or `stage_starts`")
        if len(np.unique(self.training(first - 1, "all")[1])) < 2:
            raise InputError(
                f"by the end of stage {first}, the labels of both classes have not yet arrived, so "
                "the first tested stage would have no model; lower label_delay or observe, or "
                "raise search_stages"
            )
        tested = {
            s + 1: np.bincount(self.scored(s, "test")[1], None, 2) for s in range(first, count)
        }
        if lacking := [stage for stage, classes in tested.items() if not classes.all()]:
            raise InputError(
                f"stage {lacking[0]} has new accounts of one class at most, and both classes of a "
                "test must come from the same time; lower `stages`, or set negatives=any"
            )
        notes = []
        if not self._negatives_labelled:
            cause = "" if settings.negatives == "any" else "No account is labelled normal. "
            notes.append(
                f"{cause}Negatives are drawn from all accounts, so a phishing account can be "
                "trained on as a negative until its label arrives."
            )
        if empty := [s + 1 for s in range(count - 1) if not len(self.training(s, "new")[0])]:
            notes.append(
                f"No label arrives in stage {listed(empty)}, so nothing new is learnt there."
            )
        notes += self._unmeasured(tested)
        if self.dated_early:
            notes.append(
                f"{self.dated_early:,} labels are dated before their account's first transaction. "
                "Each counts as known from that transaction on."
            )
        return notes

    def _unmeasured(self, tested: dict[int, np.ndarray]) -> list[str]:
        """Which metrics get no figure, given each tested stage's accounts by class."""
        rate, share = self._settings.false_alarm_rate, self._settings.phishing_share
        notes, needed = [], fewest_negatives(rate)
        if few := [stage for stage, classes in tested.items() if classes[0] < needed]:
            notes.append(
                f"A false-alarm rate of {rate:g} takes {needed:,} negatives to measure. "
                f"There are fewer in stage {listed(few)}, and so no Recall."
            )
        lacking: dict[str, dict[int, int]] = {}
        for stage, (negatives, positives) in tested.items():
            for name, needed in negatives_needed(positives, share, self._settings.top_k).items():
                if negatives < needed:
                    lacking.setdefault(name, {})[stage] = needed
        return notes + [
            f"At a phishing share of {share:g}, {name} takes up to {max(stages.values()):,} "
            f"negatives to measure. There are fewer in stage {listed(stages)}, and so no {name}."
            for name, stages in lacking.items()
        ]

    def _draw(self, pool: np.ndarray) -> np.ndarray:
        """Of each stage's accounts in the pool, `most_negatives` by a hash of their names."""
        members = np.flatnonzero(pool)
        names = pd.util.hash_array(self._stages.network.accounts[members], categorize=False)
        salt = np.uint64(subseed(self._settings.split_seed, "negatives"))
        keys, origin = pd.util.hash_array(names ^ salt), self._stages.origin[members]
        drawn, most = np.zeros(len(pool), bool), self._settings.most_negatives
        for stage in range(self._stages.count):
            own = np.flatnonzero(origin == stage)
            drawn[members[own[np.argsort(keys[own])[:most]]]] = True
        return drawn

    def _stage_at(self, times: np.ndarray) -> np.ndarray:
        """The stage of each time. A time after the last transaction is past the last stage."""
        stage = np.searchsorted(self._stages.start, times, side="right") - 1
        return stage + (times > self._stages.network.time[-1])


def cut_accounts(
    graph: TimedGraph, centres: np.ndarray, stages: Stages, settings: PhishingFields, salt: int
) -> Graphs:
    """The sample of each of these accounts, at the moment when it is judged."""
    moments = moments_of(stages, settings.observe, centres)
    cut = graph.cut(centres, moments, settings.hops, settings.max_neighbours, salt)
    node_moments = np.repeat(moments, np.diff(cut.node_ptr))
    x = graph.features(cut.nodes, node_moments, settings.degrees, settings.features == "log")
    return cut.samples(stages.network, centres, x)


def future_dataset(
    every: Graphs, schedule: LabelSchedule, settings: PhishingFields, centres: Centres
) -> FutureSubgraphs:
    """From the samples that `cut_accounts` gave. The classes of a set weigh the same."""

    def samples(chosen: np.ndarray, y: np.ndarray) -> Graphs:
        return replace(every[chosen], y=y, weight=class_weights(y).astype(np.float32))

    stages = [
        {"train": samples(*schedule.training(stage, centres))}
        | {split: samples(*schedule.scored(stage, split)) for split in HELD_OUT}
        for stage in range(settings.stages)
    ]
    return FutureSubgraphs(stages, search_stages=settings.search_stages)
