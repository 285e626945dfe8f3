"""Time both engines beside a stock PyG training loop, in one run, on one thread.

    python scripts/benchmark.py [--data PATH] [--labels FILE] [--device cuda]

All three train on KAR's training sets of all ten stages, with edges kept. Exits with 1 if a
target is missed. Run it on an idle machine, and compare ratios rather than times.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from tabulate import tabulate
from torch_geometric.data import Data as Graph
from torch_geometric.loader import DataLoader

from cgl.benchmarks.phishing import Dataset, PhishingBenchmark
from cgl.courses import epoch_orders
from cgl.data.files import load_network
from cgl.data.request import Data
from cgl.engines import engine_for, one_fast_thread
from cgl.graphs import Graphs
from cgl.lesson import Lesson
from cgl.models import build_model, initial_state
from cgl.sequence import run_sequence
from cgl.settings import Settings

COMPILED_TARGETS = {"gcn": 10, "gin": 10, "gat": 5, "gatv2": 5}
TORCH_TARGET = 1.5
MEMORY_TARGET_MB = 1000
EPOCHS = {"stock": 2, "torch": 2, "compiled": 20}  # per stage, so that each takes a like time
FEATURES, CLASSES = 8, 2


def as_data_list(graphs: Graphs) -> list[Graph]:
    """The samples as a PyG user holds them."""
    nodes, edges = graphs.node_ptr, graphs.edge_ptr
    return [
        Graph(
            x=torch.tensor(graphs.x[nodes[i] : nodes[i + 1]]),
            edge_index=torch.tensor(graphs.edges[:, edges[i] : edges[i + 1]] - nodes[i]),
            y=torch.tensor(graphs.y[i : i + 1]),
        )
        for i in range(len(graphs))
    ]


def stock(settings: Settings, stages: list[list[Graph]], device: str) -> None:
    """What a competent user writes: a DataLoader, PyG's convolutions and default Adam."""
    model = build_model(settings, FEATURES, CLASSES).to(device)
    for samples in stages:
        adam = torch.optim.Adam(model.parameters(), lr=settings.lr)
        loader = DataLoader(samples, batch_size=settings.batch_size, shuffle=True)
        for _ in range(settings.epochs):
            for batch in loader:
                batch = batch.to(device)
                adam.zero_grad()
                logits = model(batch.x, batch.edge_index, batch.batch, batch.num_graphs)
                torch.nn.functional.cross_entropy(logits, batch.y).backward()
                adam.step()
    next(model.parameters()).cpu()  # waits for the device


def engine(settings: Settings, stages: list[Graphs], device: str) -> None:
    """The same work on one of ours, the preparation of each stage included."""
    with one_fast_thread():
        state = initial_state(settings, FEATURES, CLASSES, seed=0)
        ready = engine_for(settings, state, FEATURES, CLASSES, device)
        for stage, graphs in enumerate(stages):
            orders = epoch_orders(len(graphs), settings.epochs, 0, stage)
            state = ready(graphs).train(state, Lesson(), orders, seed=stage)


def step_times(gnn: str, stages: list[Graphs], device: str, rounds: int) -> dict[str, float]:
    """The median milliseconds per step of each way. The ways take turns, after one warm-up."""
    lists = [as_data_list(graphs) for graphs in stages]
    ways: dict[str, Callable[[], None]] = {
        "stock": partial(
            stock, Settings.parse({"gnn": gnn, "epochs": EPOCHS["stock"]}), lists, device
        )
    }
    for name in ("torch", "compiled"):
        settings = Settings.parse({"gnn": gnn, "engine": name, "epochs": EPOCHS[name]})
        ways[name] = partial(engine, settings, stages, device)
    steps = sum(len(range(0, len(graphs), 32)) for graphs in stages)
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds + 1):
        for name, run in ways.items():
            start = time.perf_counter()
            run()
            times[name].append(1000 * (time.perf_counter() - start) / (steps * EPOCHS[name]))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def peak_memory(dataset: Dataset) -> float:
    """This process's peak megabytes after the heaviest kind of trial on each GNN and engine."""
    for name in ("compiled", "torch"):
        for gnn in COMPILED_TARGETS:
            values = {"gnn": gnn, "engine": name, "strategy": "retraining", "epochs": 1}
            run_sequence(dataset, Settings.parse(values), seed=0)
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--device", default="cpu", help="for the stock loop and the torch engine")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    benchmark = PhishingBenchmark(load_network(Data(args.data, args.labels)))
    settings = Settings.parse({"component": "largest"})
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        memory = fresh.apply(peak_memory, [benchmark.build(settings, "all", seed=0)])

    stages = [stage["train"] for stage in benchmark.build(settings, "reappearing", seed=0).stages]
    nodes = 32 * sum(len(each.x) for each in stages) / sum(map(len, stages))
    print(f"{args.data or 'SYNTHETIC data'}: {nodes:.0f} nodes a batch, on {args.device}")
    rows, met = [], memory < MEMORY_TARGET_MB
    for gnn, target in COMPILED_TARGETS.items():
        ms = step_times(gnn, stages, args.device, args.rounds)
        row: list[object] = [gnn, *ms.values()]
        for name, goal in (("torch", TORCH_TARGET), ("compiled", target)):
            ratio = ms["stock"] / ms[name]
            met &= ratio >= goal
            row.append(f"{ratio:.2f}× ({'meets' if ratio >= goal else 'MISSES'} {goal}×)")
        rows.append(row)
    headers = ["GNN", "stock ms/step", "torch ms/step", "compiled ms/step", "torch", "compiled"]
    print(tabulate(rows, headers, floatfmt=".3f"))
    print(f"Peak memory of a training process: {memory:.0f} MB (target: under {MEMORY_TARGET_MB})")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
