"""The training loops that the benchmarks time: stock PyG's, and our engines'."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import njit
from torch_geometric.data import Data as Graph
from torch_geometric.loader import DataLoader

from cgl.api.terms import Lesson, LogitTargets
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.benchmarks.phishing.selection import Centres
from cgl.data.graphs import Graphs
from cgl.engines import Engines
from cgl.engines.compiled.batch import aligned
from cgl.engines.compiled.dense import product
from cgl.engines.modes import one_fast_thread
from cgl.models import build_model, initial_state
from cgl.settings import Settings, parse_settings
from cgl.training.trainer import epoch_orders

FEATURES, CLASSES = 8, 2


def training_sets(benchmark: PhishingBenchmark, centres: Centres) -> list[Graphs]:
    """Those of each stage in the grid `paper`, with edges kept."""
    dataset = benchmark.build(
        parse_settings({"protocol": "paper", "component": "largest"}).benchmark.fields,
        centres,
        seed=0,
    )
    return [stage["train"] for stage in dataset.stages]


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
        adam = torch.optim.Adam(model.parameters(), lr=settings.training.lr)
        loader = DataLoader(samples, batch_size=settings.training.batch_size, shuffle=True)
        for _ in range(settings.training.epochs):
            for batch in loader:
                batch = batch.to(device)
                adam.zero_grad()
                logits = model(batch.x, batch.edge_index, batch.batch, batch.num_graphs)
                torch.nn.functional.cross_entropy(logits, batch.y).backward()
                adam.step()
    next(model.parameters()).cpu()  # waits for the device


def engine(settings: Settings, stages: list[Graphs], device: str, targets: bool = False) -> None:
    """The same on one of ours, with preparing each stage. `targets` adds DER++'s kind of term."""
    with one_fast_thread():
        state = initial_state(settings, FEATURES, CLASSES, seed=0)
        engines = Engines(settings, FEATURES, CLASSES, device)
        for stage, graphs in enumerate(stages):
            orders = epoch_orders(len(graphs), settings.training.epochs, 0, stage)
            logits = LogitTargets(np.zeros((len(graphs), CLASSES)), np.full(len(graphs), 0.1))
            lesson = Lesson(logit_targets=logits if targets else None)
            state = engines.of([graphs]).train(state, lesson, orders, seed=stage)


def step_times(
    gnn: str, stages: list[Graphs], epochs: dict[str, int], device: str, rounds: int
) -> dict[str, float]:
    """The median milliseconds per step of each way. The ways take turns, after one warm-up."""
    lists = [as_data_list(graphs) for graphs in stages]
    ways: dict[str, Callable[[], None]] = {}
    for name, count in epochs.items():
        kind = {"stock": "torch", "targets": "compiled"}.get(name, name)
        fields = {"gnn": gnn, "epochs": count, "engine": kind}
        ours = partial(engine, stages=stages, targets=name == "targets")
        loop = partial(stock, stages=lists) if name == "stock" else ours
        ways[name] = partial(loop, parse_settings(fields), device=device)
    steps = sum(len(range(0, len(graphs), 32)) for graphs in stages)
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds + 1):
        for name, run in ways.items():
            start = time.perf_counter()
            run()
            times[name].append(1000 * (time.perf_counter() - start) / (steps * epochs[name]))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


@njit
def _our_product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    product(a, b, out, out)


def multiply_rate() -> float:
    """The most GFLOP/s that NumPy, torch or our own product reaches on any of a few shapes."""
    rates = []
    for n, k, m in ((1024, 1024, 1024), (2048, 128, 64), (4096, 64, 32)):
        arrays = [aligned(x * y).reshape(x, y) for x, y in ((n, k), (k, m), (n, m))]
        ways: list[tuple[Any, Any]] = [
            (lambda a, b, out: np.matmul(a, b, out=out), arrays),
            (lambda a, b, out: torch.mm(a, b, out=out), list(map(torch.from_numpy, arrays))),
            (_our_product, arrays),
        ]
        for multiply, operands in ways * 10:
            start = time.perf_counter()
            multiply(*operands)
            rates.append(2 * n * k * m / (time.perf_counter() - start) / 1e9)
    return max(rates)


def verdict(ratio: float, target: float) -> str:
    """A ratio beside its target."""
    return f"{ratio:.1f}× ({'meets' if ratio >= target else 'MISSES'} {target:g}×)"
