"""What a competent PyG user writes: PyG's layers and loader, dense features and default Adam.

It imports nothing of the product, so that it is the same yardstick for every checkout.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from scripts.benchmark.timing import Measured

BATCH, HEADS = 32, 8
Stage = dict[str, Tensor]


class StockGNN(nn.Module):
    """Two layers and a linear classifier, of the same shapes as ours."""

    def __init__(self, gnn: str, stage: Stage, width: int = 32, dropout: float = 0.5) -> None:
        super().__init__()
        heads, self.on_nodes = HEADS if "gat" in gnn else 1, "nodes" in stage
        self.first = self._convolution(gnn, stage["x"].shape[1], width, heads)
        self.second = self._convolution(gnn, width * heads, width, 1)
        self.after = nn.Sequential(nn.ELU() if "gat" in gnn else nn.ReLU(), nn.Dropout(dropout))
        joins_layers = gnn == "gin" and not self.on_nodes
        self.mix = nn.Linear(2 * width, 2 * width) if joins_layers else None
        self.classify = nn.Linear(2 * width if joins_layers else width, int(stage["classes"]))

    def _convolution(self, gnn: str, inputs: int, width: int, heads: int) -> nn.Module:
        if gnn == "gin":
            norm = nn.LayerNorm(width) if self.on_nodes else nn.BatchNorm1d(width)
            steps = nn.Linear(inputs, width), norm, nn.ReLU(), nn.Linear(width, width)
            return pyg.GINConv(nn.Sequential(*steps))
        if "gat" in gnn:
            return (pyg.GATConv if gnn == "gat" else pyg.GATv2Conv)(inputs, width, heads)
        return (pyg.GCNConv if gnn == "gcn" else pyg.SAGEConv)(inputs, width)

    def forward(self, graph: Data) -> Tensor:
        edges = graph.edge_index
        if self.mix is not None:
            first = self.first(graph.x, edges).relu()
            both = torch.cat([first, self.second(first, edges).relu()], dim=1)
            pooled = pyg.global_add_pool(both, graph.batch, graph.num_graphs)
            return self.classify(self.after(self.mix(pooled)))
        h = self.after(self.second(self.after(self.first(graph.x, edges)), edges))
        if not self.on_nodes:
            h = pyg.global_mean_pool(h, graph.batch, graph.num_graphs)
        return self.classify(h)


def read_stages(folder: Path, device: str = "cpu") -> Iterator[Stage]:
    """As `export.py` saved them."""
    for path in sorted(folder.glob("*.npz")):
        yield {name: torch.tensor(each, device=device) for name, each in np.load(path).items()}


def subgraphs(stage: Stage) -> list[Data]:
    """A stage's samples, as a PyG user holds them."""
    xs = stage["x"].split(stage["node_counts"].tolist())
    edges = stage["edges"].long().split(stage["edge_counts"].tolist(), dim=1)
    rows = zip(xs, edges, stage["y"][:, None], strict=True)
    return [Data(x, ends, y=y) for x, ends, y in rows]


def on_subgraphs(gnn: str, folder: Path, device: str) -> Measured:
    """The seconds of a step, over an epoch of each stage."""
    stages = list(read_stages(folder))
    model, steps = StockGNN(gnn, stages[0]).to(device), 0
    loaders = [DataLoader(subgraphs(each), BATCH, shuffle=True) for each in stages]
    start = time.perf_counter()
    for loader in loaders:
        adam = torch.optim.Adam(model.parameters(), lr=0.005)
        for batch in loader:
            batch, steps = batch.to(device), steps + 1
            _step(adam, cross_entropy(model(batch), batch.y))
    model.classify.weight.cpu()  # waits for the device
    return {"step": (time.perf_counter() - start) / steps}


def on_nodes(make: Callable[[Stage], StockGNN], folder: Path, epochs: int, device: str) -> Measured:
    """The seconds of a sequence on whole snapshots, with scoring after each stage.

    Every epoch of a stage is the same work, so the second one is timed and scaled up.
    """
    model, seconds = make(next(read_stages(folder))).to(device), 0.0
    for stage in read_stages(folder, device):
        graph, nodes = Data(stage["x"], stage["edges"]), stage["nodes"]
        adam = torch.optim.Adam(model.train().parameters(), lr=0.01)
        start = time.perf_counter()
        for _ in range(2 if len(nodes) else 0):
            start = time.perf_counter()
            _step(adam, cross_entropy(model(graph)[nodes], stage["y"])).item()
        trained = time.perf_counter()
        with torch.no_grad():
            model.eval()(graph).argmax(dim=1).cpu()
        seconds += epochs * (trained - start) + time.perf_counter() - trained
    return {"seconds": seconds}


def condensing(folder: Path, budget: int, steps: int) -> Measured:
    """The seconds of CaT's condensation of every stage, at its default sizes."""
    seconds = 0.0
    for stage in read_stages(folder):
        x, y, start = stage["x"][stage["nodes"]], stage["y"], time.perf_counter()
        real = [x[y == label] for label in y.unique()]
        made = [each[:budget].clone().requires_grad_() for each in real]
        linear = nn.Linear(x.shape[1], 512, bias=False).requires_grad_(False)
        encoder = nn.Sequential(linear, nn.ReLU())
        adam = torch.optim.Adam(made, lr=0.001)
        for _ in range(steps):
            nn.init.xavier_uniform_(linear.weight)
            wanted, found = (
                torch.stack([normalize(encoder(each)).mean(dim=0) for each in side])
                for side in (real, made)
            )
            _step(adam, (found - wanted).square().sum())
        seconds += time.perf_counter() - start
    return {"seconds": seconds}


def _step(adam: torch.optim.Adam, loss: Tensor) -> Tensor:
    adam.zero_grad()
    loss.backward()
    adam.step()
    return loss
