"""Rank the accounts of a network of transactions, the most like phishing first.

The method uses the fact that nearly all unlabelled accounts are normal.

1. A fifth of the labels is held out, by a hash of the account's name, and the model trains on the
   others. A stage that would be left with fewer than three accounts of a class keeps them all.
2. Gradient-boosted trees learn to tell labelled accounts from unlabelled ones, by the features of
   the account and of its neighbours. No unlabelled account is scored by trees fitted on it.
3. The outputs of the model and of the trees are multiplied.
4. The product is scaled so that the scores average `--share`. By default that share is estimated
   from how many unlabelled accounts score as high as the held-out phishing accounts, and is never
   above the share of all accounts that are labelled phishing. With fewer than three held-out
   phishing accounts, nothing is scaled.

Accounts are scored on the graph of all transactions, also outside the largest component. Under the
protocol `future`, each is scored on the graph as it was at the moment that `observe` names, or as
it is now if that moment has not come.
"""

import sys
import time

import numpy as np
import pandas as pd

from cgl.benchmarks.transactions.moments import written
from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.io.transactions.network import PHISHING, TransactionNetwork
from cgl.settings import Settings
from sweep.prediction.calibration import Calibration, calibrated, estimated_share
from sweep.prediction.history import TrainingPlan
from sweep.prediction.models import Models
from sweep.prediction.reasons import phishing_neighbours, reasons
from sweep.prediction.request import Request, note
from sweep.prediction.scoring import FEWEST_UNLABELLED, Scorer, Scores
from sweep.prediction.validation import (
    MODEL_ALONE,
    NO_MODEL,
    SCORES,
    Row,
    measured,
    validation_text,
)

_MOST_UNLABELLED = 100_000  # so many stand for all of them in fitting and in validation
_MOST_TYPICAL = 1000  # and so many in the medians of the features
_FEWEST_PHISHING = 3
_EXPLAINED = 100


def rank_accounts(
    network: TransactionNetwork, settings: Settings, request: Request, seeds: int
) -> pd.DataFrame:
    """An account's score does not depend on which others are asked for."""
    models = Models(network, settings, request, seeds)
    plan = models.plan
    wanted = _wanted(plan, request)
    sample = _some(plan, plan.label == UNLABELLED, _MOST_UNLABELLED, "sample")
    scorers, seconds = [], 0.0
    for seed, (dataset, model) in enumerate(models):
        start = time.perf_counter()
        scorers.append(Scorer(models, dataset, model, seed, sample, wanted))
        seconds += time.perf_counter() - start
    parts = Scores(*np.mean([each.scores for each in scorers], axis=0))
    by_seed = np.array([each.scores.combined for each in scorers])
    scored = ~np.isnan(parts.model)
    spent = f"{seconds:.1f} s after training"
    print(f"Scored {np.count_nonzero(scored):,} accounts in {spent}.", file=sys.stderr)
    if outside := np.count_nonzero(wanted & ~scored):
        note(f"{outside:,} accounts lie outside the largest component, and are left out")
    wanted, sample, held_out = wanted & scored, sample & scored, plan.held_out & scored

    population = sample if sample.sum() >= FEWEST_UNLABELLED else sample | held_out
    share, curves = _scales(plan, by_seed, held_out, population, request.share)
    scaled = pd.DataFrame({seed: curves[seed](z) for seed, z in enumerate(by_seed)})
    table = pd.DataFrame(
        {"id": network.accounts, "mean": scaled.mean(axis=1), "std": scaled.std(axis=1)}
    )
    # High scores can round to a tie, which the log-odds before scaling break.
    places = table.assign(z=by_seed.mean(axis=0)).groupby(["mean", "z"]).ngroup().to_numpy()
    rankings = {SCORES: places, MODEL_ALONE: parts.model, NO_MODEL: parts.resemblance}
    rows = _validation(plan, rankings, held_out, sample)

    slopes = [each.slope for each in curves]
    if request.of_class == "normal":
        table["mean"], places, slopes = 1 - table["mean"], -places, [-each for each in slopes]
    table = table.assign(**parts._asdict())[wanted].iloc[np.argsort(-places[wanted], kind="stable")]
    table["reasons"] = ""
    if len(first := table.index[: _EXPLAINED if request.explain is None else request.explain]):
        explained = np.isin(np.arange(len(wanted)), first)
        usual = population if population.any() else scored & (plan.label != UNLABELLED)
        typical = _some(plan, usual, _MOST_TYPICAL, "typical")
        table["reasons"] = reasons(models.benchmark, scorers, slopes, explained, typical)
    table = table.join(phishing_neighbours(network)).reset_index(drop=True)
    table = table.fillna({"reasons": "", "phishing_neighbours": 0, "phishing_neighbour_ids": ""})
    table = table.astype({"phishing_neighbours": int})

    starts = models.settings.benchmark.values["stage_starts"]
    print(f"The stages began at: {starts}", file=sys.stderr)
    table.attrs = {"share": share, "stage_starts": starts, "validation": rows}
    if request.save:
        models.saved().write(request.save)
    return table


def _scales(
    plan: TrainingPlan,
    by_seed: np.ndarray,
    held_out: np.ndarray,
    population: np.ndarray,
    given: float | None,
) -> tuple[float | None, list[Calibration]]:
    """The share of phishing, and for each seed the curve that makes its scores average that."""
    phishing = held_out & (plan.label == PHISHING)
    caution = "They order the accounts, and are not probabilities of phishing"
    if phishing.sum() < _FEWEST_PHISHING:
        note(f"too few phishing accounts could be held out to scale the scores. {caution}")
        return None, [Calibration()] * len(by_seed)
    mean, reported = by_seed.mean(axis=0), float(np.mean(plan.label == PHISHING))
    share = given or estimated_share(mean[phishing], mean[population], reported)
    source = "as given" if given else "a rough estimate; --share sets another"
    note(f"the scores are scaled to average a phishing share of {share:.2g} ({source}). {caution}")
    return share, [calibrated(z[phishing], z[population], share) for z in by_seed]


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


def _some(plan: TrainingPlan, accounts: np.ndarray, most: int, purpose: str) -> np.ndarray:
    """A mask of about `most` of these accounts, or of all if they are fewer."""
    return accounts & (plan.tickets(purpose) * accounts.sum() < most)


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
