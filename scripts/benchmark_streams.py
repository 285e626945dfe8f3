"""Time naive sequences on node streams beside a plain full-graph PyG loop, on one thread.

    python scripts/benchmark_streams.py [--gnn NAME…] [--dgl PYTHON] [--device cuda] [STREAM…]

Both train for 50 epochs on the nodes that each step touches, and score the held-out nodes after it.
Ours also builds its snapshots. Every epoch of a stage is the same work, so the other loops run a
few, and their training time is scaled up. Exits with 1 if a target is missed.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tabulate import tabulate
from training_loops import multiply_rate, verdict

from cgl.api.datasets import NodeDataset
from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.data import request
from cgl.data.stream import Stream
from cgl.engines.compiled.nodes.program import Program
from cgl.engines.modes import one_fast_thread
from cgl.models import build_model
from cgl.settings import Settings, parse_settings
from cgl.training.loop import run_sequence

TARGETS = {"gcn": 15, "gin": 15, "sage": 15, "gat": 8, "gatv2": 8}
GCN_ON_CORA = 25
FIELDS = {"benchmark": "nodes", "strategy": "naive", "epochs": 50, "lr": 0.01}
STOCK_EPOCHS = 4


def stages_of(dataset: NodeDataset) -> Iterator[dict[str, np.ndarray]]:
    """Each snapshot as PyG and DGL users hold it, with dense features."""
    for step in map(dataset.step, range(1, len(dataset) + 1)):
        x, nodes = step.graph.x, step.trainable(step.changed)
        yield {
            "x": x if isinstance(x, np.ndarray) else x.toarray(),
            "edges": step.graph.edge_index(),
            "nodes": nodes,
            "y": step.label[nodes].astype(np.int64),
        }


def stock(dataset: NodeDataset, settings: Settings, device: str) -> float:
    """The seconds of PyG's convolutions on the whole snapshot, with default Adam."""
    model = build_model(settings, dataset.features, dataset.classes).to(device)
    model.get_buffer("classify.known").fill_(True)
    seconds = 0.0
    for stage in stages_of(dataset):
        x, edges, nodes, y = (torch.tensor(each, device=device) for each in stage.values())
        adam, epochs = torch.optim.Adam(model.train().parameters(), lr=settings.training.lr), []
        for _ in range(STOCK_EPOCHS * bool(len(nodes))):
            start = time.perf_counter()
            adam.zero_grad()
            (loss := torch.nn.functional.cross_entropy(model(x, edges)[nodes], y)).backward()
            adam.step()
            loss.item()  # waits for the device
            epochs.append(time.perf_counter() - start)
        start = time.perf_counter()
        with torch.no_grad():
            model.eval()(x, edges).argmax(dim=1).cpu()
        seconds += (
            time.perf_counter()
            - start
            + settings.training.epochs * statistics.median(epochs or [0])
        )
    return seconds


def in_dgl(python: str, dataset: NodeDataset, settings: Settings) -> float:
    """The seconds of the same loop in DGL."""
    job: dict[str, Any] = {"gnn": settings.model.gnn, "classes": dataset.classes}
    job |= {"stages": len(dataset), "epochs": STOCK_EPOCHS}
    for number, stage in enumerate(stages_of(dataset)):
        job |= {f"{name}{number}": each for name, each in stage.items()}
    np.savez(content := io.BytesIO(), **job)
    printed = subprocess.check_output(
        [python, Path(__file__).with_name("peer_dgl.py")],
        input=content.getvalue(),
        env=os.environ | {"DGLBACKEND": "pytorch", "OMP_NUM_THREADS": "1"},
    )
    training, scoring = json.loads(printed.splitlines()[-1])
    return training * settings.training.epochs / STOCK_EPOCHS + scoring


def ours(data: Stream, settings: Settings, device: str = "cpu") -> float:
    """The seconds of a whole sequence, with building its snapshots."""
    start = time.perf_counter()
    run_sequence(
        NodeBenchmark(data).build(settings.benchmark.fields, "new", seed=0), settings, 0, device
    )
    return time.perf_counter() - start


def training_flops(run: Callable[[], Any], epochs: int) -> float:
    """Of the products with weights in all steps of `run`: three each, or two in layer one."""
    total, linear = 0, Program.linear

    def counting(program: Program, x: Any, *more: Any) -> Any:
        nonlocal total
        out = linear(program, x, *more)  # the size of sparse features counts their entries
        total += program.repeats * 2 * x.data.size * out.data.shape[1] * (3 - x.constant)
        return out

    Program.linear = counting  # type: ignore[method-assign,assignment]
    try:
        run()
    finally:
        Program.linear = linear  # type: ignore[method-assign]
    return total * epochs


def load(path: Path | None) -> tuple[str, Stream]:
    """A stream and its name."""
    if not isinstance(data := NodeBenchmark.load(request.Data(path)), Stream):
        sys.exit(f"{path} is no node stream")
    return path.name if path else "SYNTHETIC", data


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("streams", nargs="*", type=Path, help="default: the synthetic stream")
    parser.add_argument("--gnn", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--dgl", metavar="PYTHON", help="see peer_dgl.py")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.set_num_threads(1)
    with one_fast_thread():
        rate = multiply_rate()
    rows = []
    for name, data in map(load, args.streams or [None]):
        for gnn in args.gnn:
            settings = parse_settings(FIELDS | {"stages": data.moments, "gnn": gnn})
            dataset = NodeBenchmark(data).build(settings.benchmark.fields, "new", seed=0)
            brief = dataset, settings.changed(epochs=1), 0, args.device
            flops = training_flops(lambda b=brief: run_sequence(*b), settings.training.epochs)  # type: ignore[misc]
            own, theirs = ours(data, settings, args.device), stock(dataset, settings, args.device)
            target = GCN_ON_CORA if (name, gnn) == ("cora", "gcn") else TARGETS[gnn]
            peer = f"{in_dgl(args.dgl, dataset, settings) / own:.1f}×" if args.dgl else ""
            share = f"{flops / own / 1e9 / rate:.0%}"
            rows.append((name, gnn, theirs, own, verdict(theirs / own, target), peer, share))
    headers = [
        "",
        "",
        "stock s",
        "ours s",
        "against stock",
        "against DGL",
        f"of {rate:.0f} GFLOP/s",
    ]
    print(text := tabulate(rows, headers, floatfmt=".2f"))
    return int("MISSES" in text)


if __name__ == "__main__":
    sys.exit(main())
