"""A naive sequence in DGL, for `benchmark_streams.py --dgl PYTHON`.

It runs in an environment of its own, since DGL needs an older torch:

    micromamba create -p DIR -c conda-forge python=3.11 dgl 'pytorch=*=cpu*' 'torchdata<0.10'

It reads the job from the standard input, and prints the seconds of training and of scoring.
"""

import io
import json
import sys
import time
from typing import Any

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

    def forward(self, graph: Any, x: torch.Tensor) -> torch.Tensor:
        for conv in (self.first, self.second):
            x = self.dropout(self.activation(conv(graph, x).flatten(1)))
        return self.classify(x)


def main() -> None:
    torch.set_num_threads(1)
    job = np.load(io.BytesIO(sys.stdin.buffer.read()))
    gnn, training, scoring = str(job["gnn"]), 0.0, 0.0
    model = Model(gnn, job["x0"].shape[1], int(job["classes"]))
    for stage in range(int(job["stages"])):
        x, edges, nodes, y = (
            torch.tensor(job[f"{n}{stage}"]) for n in ("x", "edges", "nodes", "y")
        )
        graph = dgl.graph(tuple(edges), num_nodes=len(x))
        graph = graph if gnn in ("gin", "sage") else graph.add_self_loop()
        graph.create_formats_()
        adam = torch.optim.Adam(model.train().parameters(), lr=0.01)
        start = time.process_time()
        for _ in range(int(job["epochs"]) * bool(len(nodes))):
            adam.zero_grad()
            nn.functional.cross_entropy(model(graph, x)[nodes], y).backward()
            adam.step()
        middle = time.process_time()
        with torch.no_grad():
            model.eval()(graph, x).argmax(dim=1)
        training, scoring = training + middle - start, scoring + time.process_time() - middle
    print(json.dumps([training, scoring]))


if __name__ == "__main__":
    main()
