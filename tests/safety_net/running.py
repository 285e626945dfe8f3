"""Synthetic data for the cases, and the numbers by which a run is compared.

This file also runs under the last release, so it uses the public API alone.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

import sweep

HERE = Path(__file__).parent
RECORDED = HERE / "released.json"
TOLERANCE = 0.001  # of a probability
COMPARED = 16


def write_data(folder):
    """Transactions, a stream with dense and with sparse features, and a graph of six classes."""
    random = np.random.default_rng(0)
    _write_network(folder / "network", random)
    time, ends = np.arange(240) // 80, random.integers(240, size=(2, 300))
    y = random.integers(3, size=240)
    x = random.normal(size=(240, 12)) + 2 * np.eye(12)[y + time]  # the classes drift
    for name, features in (("dense", x), ("sparse", x * (x > 1.9))):
        stream = _graph(
            x=features, y=y, node_time=time, edge_index=ends, edge_time=time[ends].max(axis=0)
        )
        sweep.save_stream(stream, folder / name)
    y = random.permutation(np.repeat(np.arange(6), [20, 60, 50, 25, 30, 55]))
    x = random.normal(size=(240, 12)) + 2 * np.eye(12)[y]
    graph = _graph(x=x, y=y, edge_index=ends)
    return {"graph": graph} | {name: folder / name for name in ("network", "dense", "sparse")}


def _graph(**columns):
    return Data(**{name: torch.tensor(values) for name, values in columns.items()})


def _write_network(folder, random):
    """Accounts trade with those that appear at about the same time, and a few with older ones."""
    names, label = np.array([f"a{i:03d}" for i in range(300)]), random.integers(-1, 2, size=300)
    sender = np.sort(random.integers(300, size=700))
    receiver = np.abs(sender - random.geometric(random.choice([0.2, 0.02], 700, p=[0.8, 0.2])))
    receiver %= 300
    value = np.exp(random.normal(size=700) + (label[sender] == 1) * (2 - sender / 100)).round(4)
    times = 1_500_000_000 + 3600 * np.arange(700)
    columns = {"from": names[sender], "to": names[receiver], "timestamp": times, "value": value}
    folder.mkdir()
    pd.DataFrame(columns).to_csv(folder / "transactions.csv", index=False)
    labels = pd.DataFrame({"address": names, "label": label})
    labels[label >= 0].to_csv(folder / "labels.csv", index=False)


def plugins_of(fields):
    own = fields["strategy"] in ("mixed", "penalised") or fields["gnn"] == "pooled"
    return [str(HERE / "plugins.py")] if own else []


def chances(fields, engine, data):
    """The last model's probability of the true class, for test samples from all stages."""
    fields = fields | {"engine": engine}
    source = data[fields.pop("dataset")]
    rows = sweep.run_sequence(fields, source, plugins=plugins_of(fields)).predictions
    rows = rows[(rows["trained"] == rows["trained"].max()) & (rows["split"] == "test")]
    rows = rows.sort_values(["scored", "sample"])
    rows = rows.iloc[np.linspace(0, len(rows) - 1, COMPARED).astype(int)]
    pairs = zip(rows["probabilities"], rows["label"], strict=True)
    return np.array([row[label] for row, label in pairs])
