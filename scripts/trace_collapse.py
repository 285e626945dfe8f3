"""Trace KAR with GAT under the paper's protocol, with raw and with log features.

    python scripts/trace_collapse.py PATH > results/collapse-trace.csv

Each row is one stage of one seed. It has the test accuracy on that stage. On the stage's training
samples, it has the gradient's norm over batches and how saturated the model is afterwards.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.evaluation.metrics import accuracy
from cgl.io.request import Data
from cgl.io.transactions.files import load_network
from cgl.learners.gnn.engines import Engines
from cgl.learners.gnn.models import build_model
from cgl.settings import Settings, parse_settings
from cgl.tasks.graph.samples import Graphs
from cgl.training.loop import StageSequence

FIELDS = {
    "protocol": "paper",
    "component": "largest",
    "strategy": "kar",
    "gnn": "gat",
    "engine": "compiled",
}
RUNS = [("raw", 0), ("raw", 1), ("log", 0)]  # the features and the seed


def measured(settings: Settings, state: dict[str, np.ndarray], train: Graphs) -> dict[str, float]:
    engine, order = (
        Engines(settings, 8, 2).of([train]),
        np.random.default_rng(0).permutation(len(train)),
    )
    squares = (
        engine.importance(state, "loss", each, 32)
        for each in np.array_split(order, len(order) // 32 + 1)
    )
    norms = [sum(each.sum() for each in batch.values()) ** 0.5 for batch in squares]
    model: Any = build_model(settings, 8, 2).eval()
    model.load_state_dict({name: torch.tensor(each) for name, each in state.items()})
    with torch.no_grad():
        x, edges = torch.tensor(train.x), torch.tensor(train.edges)
        first = torch.nn.functional.elu(model.conv1(x, edges))
        second = model.conv2(first, edges)
    return {
        "largest_feature": float(x.max()),
        "gradient_median": float(np.median(norms)),
        "gradient_largest": float(np.max(norms)),
        "largest_weight": max(float(np.abs(each).max()) for each in state.values()),
        # Below −5 an ELU's slope is under 0.007, so hardly any gradient passes.
        "last_layer_saturated": float((second < -5).float().mean()),
    }


def rows(benchmark: PhishingBenchmark) -> Iterator[dict[str, Any]]:
    for features, seed in RUNS:
        settings = parse_settings(FIELDS | {"features": features})
        dataset = benchmark.build(settings.benchmark.fields, "reappearing", seed)
        for result in StageSequence(dataset, settings, seed):
            tested = result.evaluations[-1]
            yield {
                "features": features,
                "seed": seed,
                "stage": result.stage,
                "accuracy": accuracy(tested.logits, tested.y, balanced=False),
                "largest_loss": max(result.training.losses.values()),
                "last_loss": result.training.losses[settings.training.epochs],
            } | measured(settings, result.state, dataset.stages[result.stage - 1]["train"])


if __name__ == "__main__":
    torch.set_num_threads(1)
    table = pd.DataFrame(rows(PhishingBenchmark(load_network(Data(sys.argv[1])))))
    table.to_csv(sys.stdout, index=False, float_format="%.3g")
