"""Why an account is listed: the features that move its score, and its phishing neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cgl.benchmarks.base import Benchmark
from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.benchmarks.transactions.merged_graph import FEATURES
from cgl.graphs.sample_set import SampleSet
from cgl.io.transactions.network import PHISHING, TransactionNetwork
from sweep.prediction.scoring import Scorer

_MOST_REASONS, _MOST_NEIGHBOURS = 3, 10
_LEAST_EFFECT = 0.05  # a smaller one would be shown as 0.0


def reasons(
    benchmark: Benchmark,
    scorers: Sequence[Scorer],
    slopes: Sequence[float],
    explained: np.ndarray,
    typical: np.ndarray,
) -> pd.Series:
    """By an account's position, the features that move its score most, as a text.

    A feature's effect is the log-odds of the score, less those with that feature set to its
    median. That is occlusion (Zeiler and Fergus, 2014), and works with any model.

    Args:
        scorers: One for each seed. The effects are averaged over them.
        slopes: For each seed, what turns its combined log-odds into those of the final score.
        explained: A mask of the accounts to explain.
        typical: A mask of those from which the medians are taken.
    """
    medians, tables = _medians(scorers[0], typical), []
    names = _feature_names(benchmark, medians.shape[1])
    shares_graph = scorers[0].models.settings.benchmark.task.shares_graph
    for scorer, slope in zip(scorers, slopes, strict=True):
        for at, samples in scorer.samples(explained):
            found, inputs = [], [scorer.inputs(samples)]
            for name, is_high, changed in _occluded(samples, medians, names, shares_graph):
                found.append(pd.DataFrame({"account": at, "feature": name, "high": is_high}))
                inputs.append(scorer.inputs(changed))
            chances, x = map(np.concatenate, zip(*inputs, strict=True))
            odds = scorer.of(np.tile(at, len(inputs)), chances, x).combined.reshape(len(inputs), -1)
            if found:
                tables.append(pd.concat(found).assign(effect=slope * (odds[0] - odds[1:]).ravel()))
    return _worded(pd.concat(tables), len(scorers)) if tables else pd.Series(dtype="str")


def phishing_neighbours(network: TransactionNetwork) -> pd.DataFrame:
    """By an account's position, how many others labelled phishing it has dealt with, and which.

    Those with the most transactions come first.
    """
    phishing, ends = network.label == PHISHING, (network.sender, network.receiver)
    dealings = pd.concat(
        pd.DataFrame({"account": own[phishing[other]], "other": other[phishing[other]]})
        for own, other in (ends, ends[::-1])
    )
    counts = dealings.query("account != other").groupby(["account", "other"]).size()
    pairs = counts.sort_values(ascending=False, kind="stable").reset_index()
    pairs["name"] = network.accounts[pairs["other"]]
    shown = pairs.groupby("account").head(_MOST_NEIGHBOURS)
    return pd.DataFrame(
        {
            "phishing_neighbours": pairs.groupby("account").size(),
            "phishing_neighbour_ids": _joined(shown["name"], shown["account"]),
        }
    )


def _feature_names(benchmark: Benchmark, count: int) -> list[str]:
    if not (isinstance(benchmark, PhishingBenchmark | NodeBenchmark) and count <= len(FEATURES)):
        return [f"feature {column}" for column in range(count)]
    names = ["neighbour_count" if each == "neighbours" else each for each in FEATURES]
    return names[-count:]  # nodes lack the first, which is the label


def _own_and_around(samples: SampleSet) -> np.ndarray:
    """[2, samples, features]: their own features, and the means over their neighbours."""
    graph = samples.graph
    return np.stack([graph.x[samples.nodes], graph.neighbour_means(samples.nodes)])


def _medians(scorer: Scorer, accounts: np.ndarray) -> np.ndarray:
    """[2, features]"""
    found = [_own_and_around(samples) for _, samples in scorer.samples(accounts)]
    return np.asarray(np.median(np.concatenate(found, axis=1), axis=1))


def _occluded(
    samples: SampleSet, medians: np.ndarray, names: list[str], shares_graph: bool
) -> Iterator[tuple[str, np.ndarray, SampleSet]]:
    """For each feature: its name, where it lies above its median, and the samples without it."""
    x, is_high = np.asarray(samples.graph.x), _own_and_around(samples) > medians[:, None]
    own = np.isin(np.arange(len(x)), samples.nodes)
    # Where all samples share a graph, one account is another's neighbour, so both change at once.
    groups = {"": own, "neighbours' ": ~own} if not shares_graph else {"": own | True}
    for side, (whose, rows) in enumerate(groups.items()):
        for column, name in enumerate(names):
            if (x[rows, column] != medians[side, column]).any():
                changed = x.copy()
                changed[rows, column] = medians[side, column]
                yield whose + name, is_high[side, :, column], samples.with_features(changed)


def _worded(effects: pd.DataFrame, seeds: int) -> pd.Series:
    """Such as `high in_degree (+2.1), low out_amount (+0.4)`."""
    by_feature = effects.groupby(["account", "feature"])
    mean = pd.DataFrame(
        {"effect": by_feature["effect"].sum() / seeds, "high": by_feature["high"].mean() >= 0.5}
    )
    mean = mean[mean["effect"].abs() >= _LEAST_EFFECT].reset_index()
    mean = mean.sort_values("effect", key=abs, ascending=False, kind="stable")
    largest = mean.groupby("account").head(_MOST_REASONS)
    texts = [
        f"{'high' if each.high else 'low'} {each.feature} ({each.effect:+.1f})"
        for each in largest.itertuples()
    ]
    return _joined(pd.Series(texts, largest.index), largest["account"])


def _joined(texts: pd.Series, accounts: pd.Series) -> pd.Series:
    """Each account's texts between commas. pandas sums objects far faster than it joins them."""
    summed = (texts.astype(object) + ", ").groupby(accounts).sum()
    return summed.astype("str").str.removesuffix(", ")
