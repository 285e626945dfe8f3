"""Time Avalanche's Naive and EWC on the stock PyG models, for `steps --avalanche PYTHON`.

Avalanche needs a torchvision that matches its torch, so give it an environment of its own:

    python3 -m venv peer
    peer/bin/pip install avalanche-lib torch-geometric
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import torch
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.utils import AvalancheDataset
from avalanche.training import EWC, Naive
from avalanche.training.plugins import EvaluationPlugin
from torch.utils.data._utils.collate import default_collate_fn_map
from torch_geometric.data import Batch, Data

from scripts.benchmark.stock import BATCH, StockGNN, read_stages, subgraphs

EPOCHS = 5


def step_time(method: str, gnn: str, folder: str) -> float:
    """With no logger and no metric, which is Avalanche at its fastest."""
    stages = list(read_stages(Path(folder)))
    sets = [AvalancheDataset([[(g, int(g.y), 0) for g in subgraphs(each)]]) for each in stages]
    model = StockGNN(gnn, stages[0])
    strategy = {"Naive": Naive, "EWC": partial(EWC, ewc_lambda=1.0)}[method](
        model=model,
        optimizer=torch.optim.Adam(model.parameters(), lr=0.005),
        criterion=torch.nn.CrossEntropyLoss(),
        train_mb_size=BATCH,
        train_epochs=EPOCHS,
        evaluator=EvaluationPlugin(loggers=[]),
    )
    start = time.perf_counter()
    for experience in benchmark_from_datasets(train=sets).train_stream:
        strategy.train(experience)
    steps = EPOCHS * sum(len(range(0, len(each), BATCH)) for each in sets)
    return (time.perf_counter() - start) / steps


if __name__ == "__main__":
    torch.set_num_threads(1)
    default_collate_fn_map[Data] = lambda graphs, **_: Batch.from_data_list(graphs)
    print(json.dumps({"step": step_time(*sys.argv[1:])}))
