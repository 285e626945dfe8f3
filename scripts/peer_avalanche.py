"""Time Avalanche's Naive and EWC on our PyG models. `benchmark.py --avalanche PYTHON` runs this.

Avalanche needs a torchvision that matches its torch, so give it an environment of its own:

    python3 -m venv peer
    peer/bin/pip install avalanche-lib torch-geometric pydantic pandas scipy

It reads each stage's list of PyG graphs, pickled, and prints milliseconds per step as JSON.
"""

import json
import pickle
import sys
import time
from typing import Any

import torch
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.utils import AvalancheDataset
from avalanche.training import EWC, Naive
from avalanche.training.plugins import EvaluationPlugin
from torch.utils.data._utils.collate import default_collate_fn_map
from torch_geometric.data import Batch, Data

from cgl.models import build_model
from cgl.settings import parse_settings

EPOCHS = 5


class Batched(torch.nn.Module):
    """Avalanche hands a model one argument."""

    def __init__(self, gnn: str) -> None:
        super().__init__()
        self.model = build_model(parse_settings({"gnn": gnn}), 8, 2)

    def forward(self, batch: Any) -> torch.Tensor:
        return self.model(batch.x, batch.edge_index, batch.batch, batch.num_graphs)


def step_time(method: Any, gnn: str, stages: list[list[Any]], **options: Any) -> float:
    """With no logger and no metric, which is Avalanche at its fastest."""
    sets = [AvalancheDataset([[(g, int(g.y), 0) for g in each]]) for each in stages]
    model = Batched(gnn)
    strategy = method(
        model=model,
        optimizer=torch.optim.Adam(model.parameters(), lr=0.005),
        criterion=torch.nn.CrossEntropyLoss(),
        train_mb_size=32,
        train_epochs=EPOCHS,
        evaluator=EvaluationPlugin(loggers=[]),
        **options,
    )
    start = time.perf_counter()
    for experience in benchmark_from_datasets(train=sets).train_stream:
        strategy.train(experience)
    steps = EPOCHS * sum(len(range(0, len(each), 32)) for each in stages)
    return 1000 * (time.perf_counter() - start) / steps


def main() -> None:
    torch.set_num_threads(1)
    default_collate_fn_map[Data] = lambda graphs, **_: Batch.from_data_list(graphs)
    stages = pickle.load(sys.stdin.buffer)
    times = {
        gnn: {
            "naive": step_time(Naive, gnn, stages),
            "ewc": step_time(EWC, gnn, stages, ewc_lambda=1.0),
        }
        for gnn in ("gcn", "gin", "gat", "gatv2")
    }
    print(json.dumps(times))


if __name__ == "__main__":
    main()
