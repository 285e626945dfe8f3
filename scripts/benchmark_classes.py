"""The class-incremental benchmark on SYNTHETIC graphs of the real ones' sizes, on one thread.

    python scripts/benchmark_classes.py corafull   # a naive sequence, beside a stock PyG loop
    python scripts/benchmark_classes.py arxiv      # every strategy, briefly
    python scripts/benchmark_classes.py products   # load a file, and train an epoch of each stage

Times are processor seconds. Exits with 1 if a target is missed.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse

from cgl import strategies
from cgl.benchmarks.classes.benchmark import ClassBenchmark
from cgl.data.request import Data
from cgl.data.static.graph import StaticGraph
from cgl.data.static.synthetic import synthetic_graph
from cgl.models import build_model
from cgl.settings import parse_settings
from sweep.execution.memory import peak_gigabytes
from sweep.execution.run_trial import run_trial
from sweep.storage.trial import Trial

CGLB = {"benchmark": "classes", "width": 256, "dropout": 0, "weight_decay": 5e-4, "edges": "drop"}
CGLB |= {"headless": False}  # the stock loop has a linear classifier too
SPEED_TARGET, GIGABYTES = 10, {"corafull": 1, "arxiv": 3, "products": 12}
STOCK_EPOCHS = 10  # every epoch of a stage is the same work, so the stock loop's time is scaled up
BRIEF = {"epochs": 1, "cat_steps": 2, "ccc_epochs": 2, "pignn_epochs": 1, "importance_nodes": 4}


def ours(graph: StaticGraph, **fields: Any) -> float:
    """The seconds of a whole trial, with building its stages and scoring them."""
    settings, start = parse_settings(CGLB | fields).settled(), time.process_time()
    dataset = ClassBenchmark(graph).build(settings.benchmark.fields, "new", seed=0)
    row = run_trial(Trial.plan("", "confirm", settings, 0), dataset, "cpu").row
    if row["status"] != "done":
        raise RuntimeError(row["error"])
    return time.process_time() - start


def stock(graph: StaticGraph, epochs: int) -> float:
    """Each stage's own subgraph with dense features, PyG's layers and default Adam."""
    settings = parse_settings(CGLB)
    dataset = ClassBenchmark(graph).build(settings.benchmark.fields, "new", seed=0)
    model: Any = build_model(settings, dataset.features, dataset.classes)
    whole, stages, seconds = dataset.step(len(dataset)).graph, [], 0.0
    for stage in range(len(dataset)):
        nodes = np.flatnonzero(dataset.lives[0] == stage)
        edges = np.stack(whole.adjacency[nodes][:, nodes].nonzero())
        x, y = torch.tensor(whole.x[nodes].toarray()), torch.tensor(dataset.label[nodes])  # type: ignore[union-attr]
        stages.append((x, torch.tensor(edges[:, edges[0] != edges[1]]).long()))
        train, start = torch.tensor(dataset.part[nodes] == 0), time.process_time()
        model.classify.meet(y)
        adam = torch.optim.Adam(
            model.parameters(), settings.training.lr, weight_decay=settings.training.weight_decay
        )
        for _ in range(STOCK_EPOCHS):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(model(*stages[-1])[train], y[train]).backward()
            adam.step()
        trained = time.process_time()
        with torch.no_grad():
            for each in stages:
                model(*each).argmax(dim=1)
        seconds += (trained - start) * epochs / STOCK_EPOCHS + time.process_time() - trained
    return seconds


def corafull() -> tuple[bool, float]:
    graph, rng = synthetic_graph(nodes=19_793, edges=65_311, classes=70), np.random.default_rng(0)
    # 57 words for each node, as in CoraFull. A third come from its class's own part of the list.
    words = rng.integers(8710, size=(19_793, 57))
    words[:, :19] = graph.label[:, None] * 124 + words[:, :19] % 124
    rows = np.repeat(np.arange(19_793), 57)
    x = sparse.csr_array((np.ones(len(rows), bool), (rows, words.ravel())), (19_793, 8710))
    graph = replace(StaticGraph.of(x, graph.links.nonzero(), graph.label), synthetic=True)
    own, peak = ours(graph, strategy="naive", epochs=200), peak_gigabytes()
    theirs = stock(graph, 200)
    print(f"ours {own:.0f} s, stock {theirs:.0f} s: {theirs / own:.1f}× (target {SPEED_TARGET}×)")
    return theirs / own >= SPEED_TARGET, peak


def arxiv() -> tuple[bool, float]:
    graph = synthetic_graph(nodes=169_343, edges=1_166_243, features=128, classes=40)
    for name in strategies.known():
        if name != "no_graph":  # a forest on 100,000 nodes takes minutes at each stage
            seconds = ours(graph, strategy=name, **BRIEF)
            print(f"{name}: {seconds:.0f} s, peak so far {peak_gigabytes():.2f} GB", flush=True)
    return True, peak_gigabytes()


def write_products(path: Path) -> None:
    graph = synthetic_graph(nodes=2_449_029, edges=61_859_140, features=100, classes=47)
    links = {f"adj_{n}": getattr(graph.links, n) for n in ("data", "indices", "indptr", "shape")}
    np.savez(path, attr_matrix=graph.x, labels=graph.label, **links)  # type: ignore[arg-type]


def products() -> tuple[bool, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "products.npz")
        # In a process of its own, so that making the graph does not count toward the peak.
        writer = multiprocessing.get_context("spawn").Process(target=write_products, args=[path])
        writer.start()
        writer.join()
        start, graph = time.process_time(), ClassBenchmark.load(Data(path))
    print(
        f"read in {time.process_time() - start:.0f} s, peak {peak_gigabytes():.1f} GB", flush=True
    )
    print(f"an epoch of each stage, with scoring: {ours(graph, strategy='naive', epochs=1):.0f} s")
    return True, peak_gigabytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("size", choices=GIGABYTES)
    size = parser.parse_args().size
    torch.set_num_threads(1)
    fast, peak = {"corafull": corafull, "arxiv": arxiv, "products": products}[size]()
    print(f"SYNTHETIC {size}: peak {peak:.2f} GB (target: under {GIGABYTES[size]})")
    return int(not fast or peak >= GIGABYTES[size])


if __name__ == "__main__":
    sys.exit(main())
