"""Small synthetic streams of edges, and a plain reading of the protocol with Python's sets."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import sweep
from cgl.benchmarks.links.benchmark import LinkBenchmark
from cgl.benchmarks.links.synthetic import synthetic_edges
from cgl.settings import parse_settings

FIELDS = {"benchmark": "links", "stages": 5, "search_stages": 2, "epochs": 3, "width": 8}
#: The default model, and a GNN on each engine.
MODELS = {
    "history": {"gnn": "history"},
    "gcn-torch": {"gnn": "gcn", "engine": "torch"},
    "gcn-compiled": {"gnn": "gcn", "engine": "compiled"},
}
EACH_MODEL = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def table(nodes=48, edges=400, seed=0):
    """Several rows share each time."""
    data = synthetic_edges(nodes, edges, seed)
    source, target = np.char.add("n", data.names[data.ends])
    return pd.DataFrame({"source": source, "target": target, "time": data.time // 3})


def run(rows, seed=0, **fields):
    return sweep.run_sequence(FIELDS | fields, sweep.Data(rows), seed=seed)


def build(rows, seed=0, **fields):
    settings = parse_settings(FIELDS | fields)
    benchmark = LinkBenchmark(LinkBenchmark.load(sweep.Data(rows)))
    return benchmark.build(settings.benchmark.fields, "new", seed), settings


def plain_stages(rows, stages=5):
    """Of each later stage: its number, the neighbours and activity before it, and its targets."""
    rows = rows[rows["source"] != rows["target"]].sort_values("time")
    starts = [group[0] for group in np.array_split(rows["time"].to_numpy(), stages)]
    groups = [rows[rows["time"].between(*span, "left")] for span in pairwise([*starts, np.inf])]
    groups = [list(zip(each["source"], each["target"], strict=True)) for each in groups]
    neighbours = defaultdict(set)
    for number, (before, now) in enumerate(pairwise(groups), 2):
        for u, v in before:
            neighbours[u].add(v)
            neighbours[v].add(u)
        targets = {(u, v) for u, v in now if u in neighbours and v in neighbours}
        activity = Counter(node for pair in before for node in pair)
        yield number, {u: set(each) for u, each in neighbours.items()}, activity, targets
