"""The benchmark `graphs` beside a stock PyG loop, and as its graphs grow in number."""

import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from cgl.benchmarks.graphs.benchmark import GraphBenchmark
from cgl.io.collections.synthetic import synthetic_collection
from cgl.learners.gnn.models import build_model
from cgl.settings import Settings, parse_settings
from cgl.tasks.dataset import Dataset
from cgl.tasks.graph.samples import Graphs
from cgl.training.loop import run_sequence
from scripts.benchmark.timing import Measured, at_least, at_most, medians
from scripts.benchmark.trials import Job, prepared

_TARGET, _GROWTH = 10, 4
_FIELDS = {"benchmark": "graphs", "strategy": "naive"}


def beside_stock(options: Namespace) -> Iterator[str]:
    """A training step on whole graphs, with the benchmark's defaults and the edges' features."""
    yield f"The graphs of {options.data or 'SYNTHETIC data'}"
    for gnn in options.gnn:
        job = Job({**_FIELDS, "gnn": gnn, "epochs": options.epochs}, options.data)
        trial, dataset = prepared(job)
        ways = {name: partial(way, dataset, trial.settings) for name, way in _WAYS.items()}
        ours, stock = (each["step"] for each in medians(ways, options.rounds).values())
        ratio = at_least(stock / ours, _TARGET)
        yield f"{gnn}: a step takes {1000 * ours:.2f} ms, {ratio} stock PyG"


def growth(options: Namespace) -> Iterator[str]:
    """Whole sequences on more and more synthetic graphs, with the cutting of the stages."""
    settings = parse_settings(_FIELDS | {"scenario": "labels", "epochs": options.epochs})
    sizes = [int(10_000 * options.scale) * each for each in (1, _GROWTH)]

    def whole(graphs: int) -> Measured:
        data, start = synthetic_collection(graphs=graphs), time.process_time()
        run_sequence(GraphBenchmark(data).build(settings.benchmark.fields, "new", 0), settings, 0)
        return {"seconds": time.process_time() - start}

    whole(200)  # loads the kernels
    found = medians({each: partial(whole, each) for each in sizes}, options.rounds)
    few, many = (each["seconds"] for each in found.values())
    yield f"{sizes[0]:,} SYNTHETIC graphs take {few:.1f} s, and {sizes[1]:,} take {many:.1f} s"
    yield f"The time for each graph grows by {at_most(many / few / _GROWTH, 1.15, '×')}"


def _ours(dataset: Dataset, settings: Settings) -> Measured:
    outcome = run_sequence(dataset, settings, seed=0)
    return {"step": outcome.train_seconds / outcome.steps}


def _stock(dataset: Dataset, settings: Settings) -> Measured:
    """An epoch of each stage. Our model's `forward` calls PyG's own modules, and nothing else."""
    model = build_model(settings, dataset.features, dataset.classes, example=dataset.example)
    stages = (dataset.offered(n, settings.scope, None) for n in range(1, len(dataset) + 1))
    size, steps = settings.training.batch_size, 0
    loaders = [DataLoader([*_listed(each)], size, shuffle=True) for each in stages]  # type: ignore[arg-type]
    start = time.perf_counter()
    for loader in loaders:
        adam = torch.optim.Adam(model.parameters(), settings.training.lr)
        for batch in loader:
            edges = {"edge_attr": batch.edge_attr} if model.edge_width else {}
            adam.zero_grad()
            logits = model(batch.x, batch.edge_index, batch.batch, batch.num_graphs, **edges)
            nn.functional.cross_entropy(logits, batch.y).backward()
            adam.step()
            steps += 1
    return {"step": (time.perf_counter() - start) / steps}


def _listed(graphs: Graphs) -> Iterator[Data]:
    for number in range(len(graphs)):
        one = graphs[np.array([number])]
        arrays = one.x, one.edges, one.edge_features(0), one.y
        yield Data(*map(torch.tensor, arrays))


_WAYS = {"ours": _ours, "stock": _stock}
