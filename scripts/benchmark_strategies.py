"""What each strategy adds to a sequence on nodes, on one thread.

    python scripts/benchmark_strategies.py time [STREAM]   # each beside naive on the same samples
    python scripts/benchmark_strategies.py growth          # time and memory at ten times the size
    python scripts/benchmark_strategies.py condense GRAPH  # CaT's condensation beside plain torch

Exits with 1 if a target is missed.
"""

import argparse
import multiprocessing
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from benchmark_streams import FIELDS, load, ours
from tabulate import tabulate
from training_loops import verdict

from cgl import strategies
from cgl.benchmarks.classes.benchmark import ClassBenchmark
from cgl.data.request import Data
from cgl.data.streams.synthetic import synthetic_stream
from cgl.engines.modes import one_fast_thread
from cgl.settings import parse_settings
from cgl.strategies.cat.condensing import RealClass, condense
from sweep.execution.memory import peak_gigabytes

AT_MOST, CONDENSING_TARGET = 2, 5
ONLY_REPORTED = ("gem", "cat")
BRIEF = {"cat_steps": 20}


def _methods() -> list[str]:
    """All that have a GNN."""
    chosen = (parse_settings(FIELDS | {"strategy": name}) for name in strategies.known())
    return [each.strategy.name for each in chosen if not each.strategy.is_reference]


def beside_naive(path: Path | None) -> str:
    """Naive is given the nodes that the strategy is offered."""
    _, data = load(path)

    def seconds(**fields: Any) -> float:
        settings = parse_settings(FIELDS | BRIEF | {"stages": data.moments} | fields)
        return min(ours(data, settings) for _ in range(2))

    naive = {nodes: seconds(train_nodes=nodes) for nodes in ("touched", "all")}
    rows = []
    for name in _methods():
        own, everything = seconds(strategy=name), strategies.known()[name].centres == "all"
        ratio = own / naive["all" if everything else "touched"]
        missed = ratio > AT_MOST and name not in ONLY_REPORTED
        rows.append([name, own, f"{ratio:.1f}×" + f" (MISSES {AT_MOST}×)" * missed])
    return tabulate(rows, ["", "seconds", "of naive's"], floatfmt=".2f")


def _at_size(nodes: int) -> dict[str, tuple[float, float]]:
    """Each strategy's seconds, and this process's peak gigabytes so far."""
    torch.set_num_threads(1)
    tiny, data = (
        synthetic_stream(nodes=n, edges=8 * n, features=128, classes=10, steps=3)
        for n in (500, nodes)
    )
    found = {}
    for name in sorted(_methods(), key=lambda name: name != "naive"):
        settings = parse_settings(FIELDS | BRIEF | {"strategy": name, "stages": 3, "epochs": 5})
        ours(tiny, settings)  # imports and compiles
        found[name] = ours(data, settings), peak_gigabytes()
    return found


def growth() -> str:
    """Each size has a process of its own. A quadratic step would show as about 100×."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        small, large = (fresh.apply(_at_size, [nodes]) for nodes in (17_000, 170_000))
    rows = [
        [name, seconds, large[name][0], f"{large[name][0] / seconds:.1f}×", peak, large[name][1]]
        for name, (seconds, peak) in small.items()
    ]
    headers = ["SYNTHETIC", "17,000 nodes, s", "170,000, s", "growth", "peak so far, GB", "GB"]
    return tabulate(rows, headers, floatfmt=".2f")


def _plain_condensing(start: np.ndarray, classes: list[Any], settings: Any) -> None:
    """Dense features, and an encoder of `nn.Linear` that is reset for every step."""
    real, width = [torch.tensor(each) for each in classes], settings.cat_width
    linears = torch.nn.Linear(start.shape[1], width), torch.nn.Linear(width, width)
    encoder = torch.nn.Sequential(linears[0], torch.nn.ReLU(), linears[1]).requires_grad_(False)
    x = torch.tensor(start, requires_grad=True)
    adam, normalize = torch.optim.Adam([x], lr=settings.cat_lr), torch.nn.functional.normalize
    for _ in range(settings.cat_steps):
        for each in linears:
            each.reset_parameters()
        batches = [each[torch.randperm(len(each))[: settings.cat_batch]] for each in real]
        wanted = torch.stack([normalize(encoder(each)).mean(dim=0) for each in batches])
        made = normalize(encoder(x)).view(len(real), -1, width).mean(dim=1)
        adam.zero_grad()
        (made - wanted).square().sum().backward()
        adam.step()


def condensing(path: Path | None) -> str:
    """The first stage's classes, to ten nodes each."""
    settings = parse_settings({"benchmark": "classes", "strategy": "cat", "cat_steps": 200})
    step = (
        ClassBenchmark(ClassBenchmark.load(Data(path)))
        .build(settings.benchmark.fields, "new", 0)
        .step(1)
    )
    nodes, own = step.trainable(), settings.strategy.visible()
    members = [nodes[step.label[nodes] == label] for label in np.unique(step.label[nodes])]
    smoothed: list[Any] = [step.graph.propagated(1, each) for each in members]
    dense = [each if isinstance(each, np.ndarray) else each.toarray() for each in smoothed]
    start, quotas = np.vstack([each[:10] for each in dense]), np.full(len(dense), 10)
    classes = [RealClass(each, np.ones(each.shape[0])) for each in smoothed]
    times = []
    for _ in range(2):  # the first round warms up
        first = time.perf_counter()
        with one_fast_thread():
            condense(start, quotas, classes, own, np.random.default_rng(0))
        middle = time.perf_counter()
        _plain_condensing(start, dense, own)
        times = [1000 * t / own.cat_steps for t in (middle - first, time.perf_counter() - middle)]
    ratio = verdict(times[1] / times[0], CONDENSING_TARGET)
    return "A step takes {:.1f} ms, and {:.1f} ms in plain torch: ".format(*times) + ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["time", "growth", "condense"])
    parser.add_argument("data", nargs="?", type=Path, help="default: synthetic data")
    args = parser.parse_args()
    torch.set_num_threads(1)
    measure = {"time": beside_naive, "growth": lambda _: growth(), "condense": condensing}
    print(text := measure[args.measure](args.data))
    return int("MISSES" in text)


if __name__ == "__main__":
    sys.exit(main())
