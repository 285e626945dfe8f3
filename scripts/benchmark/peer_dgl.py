"""A naive sequence in DGL, for `streams --dgl PYTHON`.

It runs in an environment of its own, since DGL needs an older torch:

    micromamba create -p DIR -c conda-forge python=3.11 dgl 'pytorch=*=cpu*' 'torchdata<0.10'
"""

import json
import sys
import time
from pathlib import Path

import dgl
import numpy as np
import torch
from dgl import nn as layers
from torch import nn


def convolution(gnn: str, inputs: int, width: int, heads: int) -> nn.Module:
    """The layer that corresponds to ours."""
    if gnn == "gin":
        steps = nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width)
        return layers.GINConv(nn.Sequential(*steps))
    if gnn == "sage":
        return layers.SAGEConv(inputs, width, "mean")
    if gnn == "gcn":
        return layers.GraphConv(inputs, width)
    return (layers.GATConv if gnn == "gat" else layers.GATv2Conv)(inputs, width, heads)


class Model(nn.Module):
    """Two convolutions and a linear classifier, at our default sizes."""

    def __init__(self, gnn: str, features: int, classes: int) -> None:
        super().__init__()
        heads = 8 if "gat" in gnn else 1
        self.activation = nn.ELU() if "gat" in gnn else nn.ReLU()
        self.first = convolution(gnn, features, 32, heads)
        self.second = convolution(gnn, 32 * heads, 32, 1)
        self.dropout, self.classify = nn.Dropout(0.5), nn.Linear(32, classes)

    def forward(self, graph: dgl.DGLGraph, x: torch.Tensor) -> torch.Tensor:
        for conv in (self.first, self.second):
            x = self.dropout(self.activation(conv(graph, x).flatten(1)))
        return self.classify(x)


def sequence_time(gnn: str, folder: Path, epochs: int) -> float:
    """As `stock.on_nodes`: the second epoch of each stage is timed and scaled up."""
    stages = [np.load(path) for path in sorted(folder.glob("*.npz"))]
    model, seconds = Model(gnn, stages[0]["x"].shape[1], int(stages[0]["classes"])), 0.0
    for stage in stages:
        x, edges, nodes, y = (torch.tensor(stage[name]) for name in ("x", "edges", "nodes", "y"))
        graph = dgl.graph(tuple(edges), num_nodes=len(x))
        graph = graph if gnn in ("gin", "sage") else graph.add_self_loop()
        graph.create_formats_()
        adam = torch.optim.Adam(model.train().parameters(), lr=0.01)
        start = time.perf_counter()
        for _ in range(2 if len(nodes) else 0):
            start = time.perf_counter()
            adam.zero_grad()
            nn.functional.cross_entropy(model(graph, x)[nodes], y).backward()
            adam.step()
        trained = time.perf_counter()
        with torch.no_grad():
            model.eval()(graph, x).argmax(dim=1)
        seconds += epochs * (trained - start) + time.perf_counter() - trained
    return seconds


if __name__ == "__main__":
    torch.set_num_threads(1)
    gnn, folder, epochs = sys.argv[1:]
    print(json.dumps({"seconds": sequence_time(gnn, Path(folder), int(epochs))}))
