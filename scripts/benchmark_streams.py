"""Time a GCN sequence on node streams beside a plain full-graph PyG loop, on one thread.

    python scripts/benchmark_streams.py [--device cuda] [STREAM…]
    python scripts/benchmark_streams.py --memory

Both train on the nodes that each step touches, and score the held-out nodes after it. Ours also
builds its snapshots. `--memory` runs CCC on a synthetic stream of ogbn-arxiv's size.
Exits with 1 if a target is missed. Run it on an idle machine.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate
from torch_geometric.utils import to_undirected

from cgl.api.datasets import NodeDataset
from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.data import request
from cgl.data.stream import Stream
from cgl.data.streams.synthetic import synthetic_stream
from cgl.models import build_model
from cgl.settings import Settings
from cgl.training.loop import run_sequence
from sweep.execution.memory import peak_gigabytes

TARGETS = {"cora": 3}  # by folder name; any other stream must be no slower
MEMORY_TARGET_MB = 4000
FIELDS = {"benchmark": "nodes", "strategy": "naive", "epochs": 50, "lr": 0.01}


def stock(data: Stream, dataset: NodeDataset, settings: Settings, device: str) -> None:
    """Dense features, PyG's convolutions on the whole snapshot, and default Adam."""
    model = build_model(settings, dataset.features, dataset.classes).to(device)
    model.get_buffer("classify.known").fill_(True)
    for moment, step in enumerate(dataset.steps):
        rows = step.graph.x[: len(step.label)]
        x = torch.tensor(rows if isinstance(rows, np.ndarray) else rows.toarray(), device=device)
        present = (data.edges[2] <= moment) & (moment < data.edges[3])
        edges = to_undirected(torch.tensor(data.edges[:2, present], device=device))
        nodes = step.trainable(step.changed)
        y = torch.tensor(step.label[nodes], device=device).long()
        adam = torch.optim.Adam(model.train().parameters(), lr=settings.lr)
        for _ in range(settings.epochs * bool(len(nodes))):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(model(x, edges)[nodes], y).backward()
            adam.step()
        with torch.no_grad():
            model.eval()(x, edges).argmax(dim=1).cpu()


def seconds(data: Stream, device: str, rounds: int) -> tuple[float, float]:
    """The medians of the stock loop and of ours. They take turns, after one warm-up."""
    settings = Settings.parse(FIELDS | {"stages": data.moments})
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        dataset = NodeBenchmark(data).build(settings, "new", seed=0)
        run_sequence(dataset, settings, 0, device)
        middle = time.perf_counter()
        stock(data, dataset, settings, device)
        times.append((time.perf_counter() - middle, middle - start))
    theirs, ours = map(statistics.median, zip(*times[1:], strict=True))
    return theirs, ours


def memory() -> int:
    data = synthetic_stream(nodes=170_000, edges=1_320_000, features=128, classes=40)
    settings, start = Settings.parse(FIELDS | {"strategy": "ccc"}), time.perf_counter()
    run_sequence(NodeBenchmark(data).build(settings, "new", seed=0), settings, seed=0)
    peak = 1000 * peak_gigabytes()
    print(
        f"CCC on a SYNTHETIC stream {data.counts()}: {time.perf_counter() - start:.0f} s, "
        f"peak {peak:.0f} MB (target: under {MEMORY_TARGET_MB})"
    )
    return int(peak >= MEMORY_TARGET_MB)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("streams", nargs="*", type=Path, help="default: the synthetic stream")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    if args.memory:
        return memory()
    rows = []
    for path in args.streams or [None]:
        if not isinstance(data := NodeBenchmark.load(request.Data(path)), Stream):
            parser.error(f"{path} is no node stream")
        name = path.name if path else "SYNTHETIC"
        theirs, ours = seconds(data, args.device, args.rounds)
        rows.append((name, theirs, ours, theirs / ours, TARGETS.get(name, 1)))
    print(tabulate(rows, ["stream", "stock s", "ours s", "times faster", "target"], floatfmt=".2f"))
    return int(any(ratio < target for *_, ratio, target in rows))


if __name__ == "__main__":
    sys.exit(main())
