"""Small synthetic data, each built so that it is clear what a method must do on it."""

from pathlib import Path

import numpy as np
import pandas as pd

from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.evaluation.metrics import ScoreMatrices, stage_scores
from cgl.io.stream import NEVER, Stream
from cgl.io.transactions.network import TransactionNetwork
from cgl.settings import schema_of
from cgl.tasks.graph.dataset import SubgraphDataset
from cgl.tasks.graph.samples import Graphs
from cgl.training.loop import run_sequence
from sweep.config.grid_files import declarations


def accuracies(data, seed=0, plugins=(), **fields):
    """The matrix R on the test samples: [stage trained, stage scored]."""
    kind = schema_of(declarations(list(map(str, plugins)), Path()))
    if isinstance(data, Stream):
        settings = kind.parse({"benchmark": "nodes", "stages": data.moments} | fields)
        data = NodeBenchmark(data).build(settings.benchmark.fields, "new", seed)
    else:
        settings = kind.parse({"stages": 2, "protocol": "strict"} | fields)
    if isinstance(data, TransactionNetwork):
        data = PhishingBenchmark(data).build(
            settings.benchmark.fields, settings.strategy.declared.centres, seed
        )
    tested = run_sequence(data, settings, seed).predictions.query("split == 'test'")
    return ScoreMatrices.of(stage_scores(tested, balanced=False)).accuracy


def stream_of(x, y, step, pairs=(), part=None):
    """An edge arrives with the later of its ends."""
    ends = np.array(pairs, np.int64).reshape(-1, 2).T
    edges = np.vstack([ends, step[ends].max(axis=0), np.full(ends.shape[1], NEVER)])
    lives = np.stack([step, np.full(len(y), NEVER)])
    return Stream.of(np.arange(len(y)), y, part, x, lives, edges, int(step.max()) + 1)


def graphs_of(centres, leaves, y):
    """Each sample is a centre with one edge to it from a leaf."""
    count, x = len(y), np.stack([centres, leaves], axis=1).astype(np.float32)
    first = 2 * np.arange(count)
    pointers = 2 * np.arange(count + 1), np.arange(count + 1)
    rest = first, y, np.ones(count, np.float32), np.arange(count).astype(str)
    return Graphs(x.reshape(2 * count, -1), np.stack([first + 1, first]), *pointers, *rest)


def dataset_of(stages):
    """From the `Graphs` of each stage. Half of them are for training."""
    return SubgraphDataset(
        [
            dict(
                zip(
                    ("train", "val", "test"),
                    (each[rows] for rows in _split(len(each))),
                    strict=True,
                )
            )
            for each in stages
        ]
    )


def _split(count):
    return np.split(np.arange(count), [count // 2, count * 6 // 10])


def told_by_a_neighbour(benchmark, count=200):
    """One stage, in which only a node's neighbour shows its class."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=count)
    own, other = rng.normal(0, 0.2, (2, count, 8))
    other[:, 0] += 2 * y - 1
    if benchmark == "phishing":
        return dataset_of([graphs_of(own, other, y)])
    labels = np.concatenate([y.astype(str), [""] * count])
    pairs = np.arange(2 * count).reshape(2, -1).T
    return stream_of(np.vstack([own, other]), labels, np.zeros(2 * count, int), pairs)


def a_cue_reverses(benchmark, count=400):
    """Feature 0 gives the class in stage 1. In stage 2 feature 1 mostly does, and feature 0 leans
    the other way. Fine-tuning unlearns stage 1, although one model can do well on both."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=(2, count))
    sign, x = 2 * y - 1, np.zeros((2, count, 8))
    x[0, :, 0] = sign[0] + rng.normal(0, 0.5, count)
    x[1, :, 0] = -0.3 * sign[1] + rng.normal(0, 0.7, count)
    x[1, :, 1] = 3 * (sign[1] + rng.normal(0, 0.8, count))
    if benchmark == "phishing":
        return dataset_of([graphs_of(x[k], x[k], y[k]) for k in range(2)])
    return stream_of(np.vstack(x), y.ravel(), np.repeat([0, 1], count))


def classes_in_turn(count=120):
    """Three steps bring two classes each. Some old nodes gain an edge to an unlabelled node."""
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(6), count // 2)
    x = np.eye(8)[y] + 1 + rng.normal(0, 0.1, (len(y), 8))
    old = np.concatenate([rng.permutation(count * step)[: count * step // 3] for step in (1, 2)])
    step = np.concatenate([y // 2, np.repeat([1, 2], [count // 3, 2 * count // 3])])
    labels = np.concatenate([y.astype(str), [""] * len(old)])
    pairs = np.stack([old, len(y) + np.arange(len(old))], axis=1)
    return stream_of(np.vstack([x, x[old]]), labels, step, pairs)


def habits_change(count=120):
    """Phishing accounts receive large amounts in stage 1, and normal ones do in stage 2, where
    everybody sends as well. Half of the accounts of stage 1 trade again in stage 2."""
    rng, rows, labels = np.random.default_rng(0), [], {}
    for number in range(2 * count):
        stage, label, name = number // count, number % 2, f"account {number}"
        labels[name], amount = label, (20 if label != stage else 1) * rng.uniform(0.8, 1.2)
        rows.append((f"payer {number}", name, number, amount))
        if stage:
            rows.append((name, f"payee {number}", number, 1.0))
        elif number % 4 < 2:
            rows.append((f"payer {number}", name, count + 1 + number / 2, amount / 10))
    transactions = pd.DataFrame(rows, columns=["from", "to", "timestamp", "value"])
    return TransactionNetwork.from_tables(transactions, pd.Series(labels), synthetic=True)


def only_history_tells(kinds=12, each=10):
    """Each kind of node has a feature of its own, and a class. Step 1 trains on all kinds. Step 2
    trains on the first four, and its test nodes are of the other kinds."""
    rng = np.random.default_rng(0)
    first = np.repeat(np.arange(kinds), each)
    kind = np.concatenate([first, first, first])
    part = np.concatenate([0 * first, 1 + np.arange(len(first)) % 2, 2 * (first >= 4)])
    x = np.eye(kinds)[kind] * rng.uniform(0.9, 1.1, (len(kind), 1))
    return stream_of(x, kind % 2, np.repeat([0, 0, 1], len(first)), part=part)
