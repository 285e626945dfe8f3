"""Link prediction: beside a stock PyG loop, and as the stream grows."""

import argparse
import resource
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from cgl.benchmarks.links.benchmark import LinkBenchmark
from cgl.benchmarks.links.dataset import LiveUpdate
from cgl.benchmarks.links.synthetic import synthetic_edges
from cgl.io.edge_lists import EdgeList
from cgl.io.request import Data
from cgl.settings import Settings, parse_settings
from cgl.tasks.base import Logits, Scores
from cgl.tasks.link.targets import Targets
from cgl.training.loop import StageSequence
from scripts.benchmark.timing import Measured, at_least, at_most, medians, own_process
from sweep.execution.run_trial import run_trial
from sweep.storage.trial import Trial

_EDGES, _EDGES_PER_NODE = 10**7, 20


def beside_stock(options: argparse.Namespace) -> Iterator[str]:
    """Link prediction with GCN beside a stock PyG loop, which trains and ranks the same pairs."""
    for path in options.stream or [None]:
        data = LinkBenchmark.load(Data(path))
        dataset, settings = _prepared(data, epochs=options.epochs, rivals=0)
        _ours(dataset, settings.changed(epochs=1))  # compiles
        ways = {"stock": _stock, "ours": _ours}
        runs = {name: partial(way, dataset, settings) for name, way in ways.items()}
        stock, ours = medians(runs, options.rounds).values()
        for part in ("training", "whole"):
            yield (
                f"{path or 'SYNTHETIC'}, {part}: {ours[part]:.2f} s of CPU time against "
                f"{stock[part]:.2f} s, {at_least(stock[part] / ours[part], 10)}"
            )


def growth(options: argparse.Namespace) -> Iterator[str]:
    """A trial on a synthetic stream of 10 million edges, and on a tenth of it."""
    sizes, found = [int(_EDGES * options.scale * share) for share in (0.1, 1)], []
    for edges in sizes:
        with own_process() as process:
            found.append(process.submit(_large, edges, options.model, options.epochs).result())
        memory = at_most(found[-1]["gigabytes"], 6, " GB")
        yield f"{edges:,} edges: {found[-1]['seconds']:.1f} s of CPU time, {memory}"
    ratio = found[1]["seconds"] / found[0]["seconds"]
    yield f"Ten times the edges take {at_most(ratio, 10, '×')} the time"


def _prepared(data: EdgeList, **fields: object) -> tuple[LiveUpdate, Settings]:
    settings = parse_settings(
        {"benchmark": "links", "strategy": "naive", "gnn": "gcn"} | fields
    ).settled()
    dataset = LinkBenchmark(data).build(settings.benchmark.fields, "new", 0)
    assert isinstance(dataset, LiveUpdate)
    return dataset, settings


def _large(edges: int, gnn: str, epochs: int) -> Measured:
    _ours(*_prepared(synthetic_edges(), gnn=gnn, epochs=1))
    start = time.process_time()
    data = synthetic_edges(edges // _EDGES_PER_NODE, edges)
    dataset, settings = _prepared(data, gnn=gnn, epochs=epochs, rivals=100)
    record = run_trial(Trial.plan("", "confirm", settings, 0), dataset, "cpu")
    assert record.row["status"] == "done"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {"seconds": time.process_time() - start, "gigabytes": peak}


def _ours(dataset: LiveUpdate, settings: Settings) -> Measured:
    start = time.process_time()
    for _ in StageSequence(dataset, settings, 0):
        pass
    whole, start = time.process_time() - start, time.process_time()
    for _ in StageSequence(_Unranked(**vars(dataset)), settings, 0):
        pass
    return {"training": time.process_time() - start, "whole": whole}


class _Unranked(LiveUpdate):
    def scores(self, stage: int, logits: Logits) -> Scores:
        return Scores([])


class _Stock(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, width), GCNConv(width, width)
        self.mlp = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 2))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(self.first(x, edge_index).relu(), edge_index).relu()

    def logits(self, source: Tensor, target: Tensor) -> Tensor:
        return self.mlp(torch.cat([source, target, source * target], dim=-1))


def _stock(dataset: LiveUpdate, settings: Settings) -> Measured:
    """It is handed its graphs and its training pairs, and takes no metric of the ranks."""
    graphs = [[*map(torch.tensor, (s.graph.x, s.graph.edge_index()))] for s in dataset.stages]
    offered = [dataset.offered(each.number, settings.scope) for each in dataset.stages]
    model, training, start = (
        _Stock(dataset.features, settings.model.width),
        0.0,
        time.process_time(),
    )
    for stage, pairs in list(enumerate(offered, 1))[1:]:
        began = time.process_time()
        u, v, y = (torch.tensor(each).long() for each in (pairs.sources, pairs.targets, pairs.y))
        adam = torch.optim.Adam(model.parameters(), settings.training.lr)
        for _ in range(settings.training.epochs):
            adam.zero_grad()
            h = model(*graphs[stage - 1])
            nn.functional.cross_entropy(model.logits(h[u], h[v]), y).backward()
            adam.step()
        training += time.process_time() - began
        for each, chosen in dataset.due(stage):
            with torch.no_grad():
                _stock_ranks(model, model(*graphs[each.number - 1]), each, chosen)
    return {"training": training, "whole": time.process_time() - start}


def _stock_ranks(model: _Stock, h: Tensor, stage: Targets, chosen: np.ndarray) -> list[np.ndarray]:
    ranks, (sources, targets), adjacency = [], stage.ends, stage.graph.adjacency
    for source in np.unique(sources[chosen]):
        scores = np.diff(model.logits(h[source].expand_as(h), h).numpy())[:, 0]
        is_rival, partners = np.ones(len(h), bool), np.zeros(len(h), bool)
        is_rival[source] = is_rival[targets[sources == source]] = False
        partners[adjacency.indices[adjacency.indptr[source] : adjacency.indptr[source + 1]]] = True
        own = scores[targets[chosen[sources[chosen] == source]], None]
        for rivals in (scores[is_rival], scores[is_rival & partners]):
            ranks.append(1 + (rivals > own).sum(axis=1) + (rivals == own).sum(axis=1) / 2)
    return ranks
