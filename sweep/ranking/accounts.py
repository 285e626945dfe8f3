"""Rank the accounts of a network of transactions by their calibrated probability of phishing."""

import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from cgl.api.datasets import Dataset
from cgl.benchmarks.transactions.moments import written
from cgl.data.sample_set import UNLABELLED
from cgl.data.transactions.network import PHISHING, TransactionNetwork
from cgl.errors import InputError
from cgl.settings import Settings
from cgl.training.loop import StageSequence
from sweep.ranking.calibration import (
    Calibration,
    Resemblance,
    calibrated,
    estimated_share,
    phishing_chance,
)
from sweep.ranking.history import TrainingPlan
from sweep.ranking.models import Models
from sweep.ranking.request import Request, note
from sweep.ranking.validation import Row, measured, validation_text

_MOST_UNLABELLED = 100_000  # so many stand for all of them in fitting and in validation
_FEWEST_UNLABELLED = 50
_FEWEST_PHISHING = 3


class Scores(NamedTuple):
    """Each has an entry for every account, which is NaN if it was not scored."""

    model: np.ndarray  # the model's own probability
    combined: np.ndarray  # the log-odds of that times the account's `Resemblance`


def rank_accounts(
    network: TransactionNetwork, settings: Settings, request: Request, seeds: int
) -> pd.DataFrame:
    """An account's score does not depend on which others are asked for."""
    models = Models(network, settings, request, seeds)
    plan = models.plan
    wanted, sample = _wanted(plan, request), _unlabelled_sample(plan)
    scorer = _Scorer(models, sample, wanted)
    by_seed = [scorer.scores(dataset, model, seed) for seed, (dataset, model) in enumerate(models)]
    mean = Scores(*np.mean(by_seed, axis=0))
    scored = ~np.isnan(mean.model)
    spent = f"{scorer.seconds:.1f} s after training"
    print(f"Scored {np.count_nonzero(scored):,} accounts in {spent}.", file=sys.stderr)
    if outside := np.count_nonzero(wanted & ~scored):
        note(f"{outside:,} accounts lie outside the largest component, and are left out")
    wanted, sample, held_out = wanted & scored, sample & scored, plan.held_out & scored

    phishing = held_out & (plan.label == PHISHING)
    population = sample if sample.sum() >= _FEWEST_UNLABELLED else sample | held_out
    share, curves = request.share, [Calibration()] * len(by_seed)
    if phishing.sum() < _FEWEST_PHISHING:
        share = None
        note("too few phishing accounts could be held out, so the scores are NOT calibrated")
    else:
        reported = float(np.mean(plan.label == PHISHING))
        share = share or estimated_share(
            mean.combined[phishing], mean.combined[population], reported
        )
        curves = [calibrated(z[phishing], z[population], share) for _, z in by_seed]
        source = "as given" if request.share else "an estimate; --share sets another"
        note(f"the scores are calibrated for a share of phishing of {share:.2g} ({source})")
    chances = pd.DataFrame({seed: curves[seed](z) for seed, (_, z) in enumerate(by_seed)})
    table = pd.DataFrame(
        {"id": network.accounts, "mean": chances.mean(axis=1), "std": chances.std(axis=1)}
    )
    # High probabilities can round to a tie, which the scores before calibration break.
    places = table.assign(z=mean.combined).groupby(["mean", "z"]).ngroup().to_numpy()

    rows = _validation(
        plan, {"the scores": places, "the model alone": mean.model}, held_out, sample
    )
    if request.of_class == "normal":
        table["mean"], places = 1 - table["mean"], -places
    table = table[wanted].iloc[np.argsort(-places[wanted], kind="stable")].reset_index(drop=True)
    starts = models.settings.benchmark.values["stage_starts"]
    print(f"The stages began at: {starts}", file=sys.stderr)
    table.attrs = {"share": share, "stage_starts": starts, "validation": rows}
    if request.save:
        models.saved().write(request.save)
    return table


class _Scorer:
    """Scores the accounts that fitting and validation need, and then the other wanted ones."""

    def __init__(self, models: Models, sample: np.ndarray, wanted: np.ndarray) -> None:
        self._models, self._sample, plan = models, sample, models.plan
        self._names = pd.Index(plan.network.accounts)
        self._taught = (plan.label != UNLABELLED) & ~plan.held_out
        self._needed = sample | (plan.label != UNLABELLED)
        self._others = wanted & ~self._needed
        self._half = (plan.tickets("half") < 0.5).astype(np.int8)
        self.seconds = 0.0

    def scores(self, dataset: Dataset, model: StageSequence, seed: int) -> Scores:
        start = time.perf_counter()
        own, resemblance = np.full(len(self._names), np.nan), np.ones(len(self._names))
        parts = zip(*self._scored(self._needed, dataset, model, seed), strict=True)
        at, chances, x = map(np.concatenate, parts)
        own[at], trees = chances, None
        sample, half = self._sample[at], self._half[at]
        if sample.sum() >= _FEWEST_UNLABELLED:
            trees = Resemblance(x[self._taught[at]], x[sample], half[sample], seed)
            resemblance[at] = trees(x, half)
        for at, chances, x in self._scored(self._others, dataset, model, seed):
            own[at] = chances
            if trees:
                resemblance[at] = trees(x, self._half[at])
        self.seconds += time.perf_counter() - start
        return Scores(own, logit(own * resemblance))

    def _scored(
        self, accounts: np.ndarray, dataset: Dataset, model: StageSequence, seed: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Some accounts at a time: their positions, their probabilities and the trees' inputs."""

        def is_chosen(names: np.ndarray, labels: np.ndarray) -> np.ndarray:
            return accounts[self._names.get_indexer(names)]

        benchmark, fields = self._models.benchmark, self._models.settings.benchmark.fields
        for samples in filter(len, benchmark.to_rank(fields, dataset, seed, is_chosen)):
            every = np.arange(len(samples))
            x = np.hstack([np.asarray(samples.propagated(steps, every)) for steps in (0, 1)])
            yield self._names.get_indexer(samples.names), phishing_chance(model.logits(samples)), x


def _wanted(plan: TrainingPlan, request: Request) -> np.ndarray:
    network = plan.network
    wanted = request.wanted(network.accounts, network.label)
    request.check_found(network.accounts[wanted])
    if request.since is not None:
        wanted = wanted & (network.born >= request.since)
    if request.before is not None:
        wanted = wanted & (network.born < request.before)
    if not wanted.any():
        raise InputError(
            "no account to rank has its first transaction in those dates; the data run from "
            f"{written(network.time[0])} to {written(network.time[-1])}"
        )
    return wanted


def _unlabelled_sample(plan: TrainingPlan) -> np.ndarray:
    unlabelled = plan.label == UNLABELLED
    return unlabelled & (plan.tickets("sample") * unlabelled.sum() < _MOST_UNLABELLED)


def _validation(
    plan: TrainingPlan, rankings: dict[str, np.ndarray], held_out: np.ndarray, sample: np.ndarray
) -> list[Row]:
    """Print and return how each ranking does, on all held-out accounts and on the newest."""
    count = int(np.count_nonzero(plan.label == UNLABELLED))
    groups = {"all": held_out, "last stage": held_out & (plan.network.born >= plan.starts[-1])}
    rows: list[Row] = []
    for name, scores in rankings.items():
        for group, members in groups.items():
            figures = measured(scores[members], plan.label[members], scores[sample], count)
            rows.append({"ranked_by": name, "accounts": group, **figures})
    print(validation_text(rows, count), file=sys.stderr)
    return rows
