"""A run's test metrics again, each time without one of ten groups of its test samples.

Where all seeds test the same samples, the spread over seeds says nothing of the chance in which
samples there are. The spread of these values does (the delete-a-group jackknife; Kott, 2001). A
sample's group comes from a hash of its name, so it is the same in every run, and differences
between runs stay paired. On links a group takes all targets of a source, which are not independent.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cgl.benchmarks.links.dyglib.metrics import batch_metrics
from cgl.evaluation.detection import measured_values
from cgl.evaluation.metrics import sequence_metrics
from cgl.evaluation.scoring import pooled_metrics
from cgl.settings.parts import BenchmarkSettings
from cgl.tasks.link.metrics import link_metrics
from sweep.storage.parquet import read_part

GROUPS = 10
Columns = dict[str, np.ndarray]
_NO_ROWS = {"trained": np.empty(0, int), "scored": np.empty(0, int)}
_NO_ROWS |= {"metric": np.empty(0, str), "value": np.empty(0)}


def variance(values: np.ndarray) -> float:
    """The jackknife variance of a metric, from its values without each group."""
    return float((GROUPS - 1) * values.var())


def without_each_group(folder: Path, trial: str, benchmark: BenchmarkSettings) -> Columns:
    """By metric, its [groups] values. It lacks the metrics that the stored tables cannot give."""
    ranks = _tested(read_part(folder, "ranks", trial))
    if len(ranks):
        of_live = partial(link_metrics, k=benchmark.values["hits_k"])
        metrics_of = batch_metrics if benchmark.values["protocol"] == "dyglib" else of_live
        found = list(_of_ranks(ranks.to_pandas(), metrics_of))
    else:
        found = list(_of_predictions(_tested(read_part(folder, "predictions", trial)), benchmark))
    values = {name: np.array([each.get(name, math.nan) for each in found]) for name in found[0]}
    return {name: each for name, each in values.items() if not np.isnan(each).any()}


def _tested(part: pa.Table) -> pa.Table:
    return part.filter(pc.equal(part["split"], "test"))


def _groups(names: pd.Series) -> np.ndarray:
    return pd.util.hash_array(names.to_numpy(object)) % GROUPS


def _of_ranks(
    ranks: pd.DataFrame, metrics_of: Callable[[pd.DataFrame], dict[str, float]]
) -> Iterator[dict[str, float]]:
    group = _groups(ranks["source"])
    numbers = ranks.select_dtypes(["number", "bool"])
    # No metric reads an old stage between its own training and the last one.
    read = (ranks["scored"] >= ranks["trained"]) | (ranks["trained"] == ranks["trained"].max())
    sets = _sets(ranks, read.to_numpy())
    for each in range(GROUPS):
        own = _own_metrics(sets, group != each, lambda rows: metrics_of(numbers.take(rows)))
        yield sequence_metrics(_NO_ROWS, own)


def _of_predictions(part: pa.Table, benchmark: BenchmarkSettings) -> Iterator[dict[str, float]]:
    table = part.drop_columns("probabilities").to_pandas()
    trained, scored, label, predicted = (
        table[name].to_numpy() for name in ("trained", "scored", "label", "predicted")
    )
    group, right = _groups(table["sample"]), label == predicted
    by_sample = table.assign(right=right).sort_values("trained").groupby(["scored", "sample"])
    was_right = by_sample["right"].shift(fill_value=False).sort_index().to_numpy(bool)
    forgotten = was_right & ~right & (trained > scored)
    entries, entry = np.unique(np.stack([trained, scored]), axis=1, return_inverse=True)
    kind = label * benchmark.balanced

    has_chances = pc.is_valid(part["probabilities"]).to_numpy(zero_copy_only=False)
    stored = pc.list_flatten(part["probabilities"]).to_numpy().reshape(has_chances.sum(), -1)
    chances = np.zeros((len(table), stored.shape[1]))
    chances[has_chances] = stored
    last, ahead = (trained == trained.max()) & (scored <= trained), scored > trained
    # The code of a plug-in is not at hand, and of many classes only the last stage has chances.
    read = ahead | last | (trained == scored)
    metrics = () if benchmark.declared.is_plugin else benchmark.code.metrics_for(benchmark.fields)
    sets = _sets(table, read & has_chances) if has_chances[ahead].all() else {}

    def own(rows: np.ndarray) -> dict[str, float]:
        return {each.name: each.function(label[rows], chances[rows]) for each in metrics}

    whole = {"scored": scored, "label": label}  # a stage with no figure has none here either
    for kept in (group != each for each in range(GROUPS)):
        scores = _scores(entries, entry[kept], kind[kept], right[kept], forgotten[kept])
        rows = _own_metrics(sets, kept, own)
        rows = rows | {"value": measured_values(rows, whole, benchmark.built_in_fields)}
        found = sequence_metrics(scores, rows)
        if not has_chances[read].all():
            found = {name: each for name, each in found.items() if not name.endswith("-BWT")}
        if (final := last & kept).any():
            found = pooled_metrics(label[final], predicted[final], chances[final]) | found
        yield found


def _scores(
    entries: np.ndarray, entry: np.ndarray, kind: np.ndarray, right: np.ndarray, lost: np.ndarray
) -> Columns:
    """The columns of the table `scores`. An accuracy is a mean over the values of `kind`."""
    shape = entries.shape[1], kind.max(initial=0) + 1
    place = np.ravel_multi_index((entry, kind), shape)
    n, correct, forgotten = (
        np.bincount(place, each, math.prod(shape)).reshape(shape) for each in (None, right, lost)
    )
    accuracy = (correct / np.maximum(n, 1)).sum(axis=1) / np.maximum((n > 0).sum(axis=1), 1)
    columns = {"trained": entries[0], "scored": entries[1], "accuracy": accuracy}
    columns |= {"n": n.sum(axis=1), "correct": correct.sum(axis=1), "loss": np.zeros(len(n))}
    columns |= {"forgotten": forgotten.sum(axis=1)}
    return {name: each[n.any(axis=1)] for name, each in columns.items()}


def _sets(table: pd.DataFrame, among: np.ndarray) -> dict[tuple[int, int], np.ndarray]:
    """The positions of these rows, by the stage trained and the stage scored."""
    positions = np.flatnonzero(among)
    sets = table.iloc[positions].groupby(["trained", "scored"]).indices
    return {stages: positions[own] for stages, own in sets.items()}


def _own_metrics(
    sets: dict[tuple[int, int], np.ndarray],
    kept: np.ndarray,
    metrics_of: Callable[[np.ndarray], dict[str, float]],
) -> Columns:
    """The columns of the table `metrics`, from the rows that are `kept`."""
    columns = defaultdict(list)
    for (trained, scored), rows in sets.items():
        for name, value in (metrics_of(rows[kept[rows]]) if kept[rows].any() else {}).items():
            for column, entry in zip(_NO_ROWS, (trained, scored, name, value), strict=True):
                columns[column].append(entry)
    return {name: np.array(each) for name, each in columns.items()} or _NO_ROWS
