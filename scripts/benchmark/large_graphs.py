"""The class-incremental benchmark on SYNTHETIC graphs of the real ones' sizes."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from scipy import sparse

from cgl.io.static.synthetic import synthetic_graph
from cgl.training.loop import run_sequence
from scripts.benchmark import stock
from scripts.benchmark.contest import Contest, exported
from scripts.benchmark.methods import chosen_strategies
from scripts.benchmark.timing import at_most, medians, own_process
from scripts.benchmark.training import sequence_text
from scripts.benchmark.trials import Job, prepared, timed

#: Nodes, edges, features and classes, and the gigabytes that a trial may take.
SIZES = {
    "corafull": (19_793, 65_311, 8710, 70, 1),
    "arxiv": (169_343, 1_166_243, 128, 40, 3),
    "products": (2_449_029, 61_859_140, 100, 47, 12),
}
SPEED_TARGET, WORDS = 10, 57  # a node of CoraFull has that many
CGLB = Job({"benchmark": "classes", "strategy": "naive", "edges": "drop", "epochs": 200})
CGLB = CGLB.but(width=256, dropout=0, weight_decay=5e-4, headless=False)  # as the stock loop
BRIEF = CGLB.but(epochs=1, cat_steps=2, ccc_epochs=2, pignn_epochs=1, importance_nodes=4)
BRIEF = BRIEF.but(tpp_pretraining=1)


def classes(options: Namespace) -> Iterator[str]:
    """A whole sequence beside stock PyG on CoraFull's size, and an epoch a stage on the others."""
    name, limit = f"SYNTHETIC {options.like}", SIZES[options.like][-1]
    with tempfile.TemporaryDirectory() as home:
        path = str(Path(home, "graph.npz"))
        with own_process() as process:
            process.submit(_write, path, options.like, options.scale).result()
        if options.like == "corafull":
            job = CGLB._replace(data=path)
            alone = job.but(export_old_nodes=False)  # a PyG user trains on the stage's subgraph
            with exported(alone) as folder, Contest(options.rounds, options.against) as contest:
                make = partial(stock.StockGNN, "gcn", width=256, dropout=0)
                plain = partial(stock.on_nodes, make, folder, 200, "cpu")
                found = contest.run({"ours": job}, {"stock": plain})
            peak = at_most(found["ours"]["gigabytes"], limit, " GB")
            yield f"{name}: peak {peak}, {sequence_text(found, SPEED_TARGET)}"
            return
        all_of_them = options.like == "arxiv" or options.strategy
        for strategy in chosen_strategies(options) if all_of_them else ["naive"]:
            job = BRIEF._replace(data=path).but(strategy=strategy)
            (cost,) = medians({strategy: partial(_alone, job)}, options.rounds).values()
            peak = at_most(cost["gigabytes"], limit, " GB")
            yield f"{name}, {strategy}: {cost['seconds']:.0f} s, peak {peak}"


def cores(options: Namespace) -> Iterator[str]:
    """One trial of joint training on a graph of Arxiv's size, on one core and on all."""
    with tempfile.TemporaryDirectory() as home:
        _write(path := str(Path(home, "graph.npz")), "arxiv", options.scale)
        job = CGLB._replace(data=path).but(strategy="joint", edges="keep", epochs=options.epochs)
        job = job.but(classes_per_stage=20, headless=True)
        trial, dataset = prepared(job)

        def way(cpus: int) -> dict[str, float]:
            start = time.perf_counter()
            outcome = run_sequence(dataset, trial.settings, trial.seed, cpus=cpus)
            return {"seconds": time.perf_counter() - start, "training": outcome.train_seconds}

        most = joblib.cpu_count()
        way(most)  # compiles
        found = medians({cpus: partial(way, cpus) for cpus in (1, most)}, options.rounds)
    for what, one in found[1].items():
        several = found[most][what]
        yield f"{what}: {one:.1f} s on 1 core, {several:.1f} s on {most}, {one / several:.2f}×"


def _alone(job: Job) -> dict[str, float]:
    with own_process() as process:
        return process.submit(timed, job).result()


def _write(path: str, like: str, scale: float) -> None:
    nodes, edges, features, count, _ = SIZES[like]
    nodes, edges, words = round(scale * nodes), round(scale * edges), like == "corafull"
    graph = synthetic_graph(0, nodes, edges, 1 if words else features, count)
    arrays = {"labels": graph.label} | _parts("adj", graph.links)
    arrays |= _parts("attr", _words(graph.label, features)) if words else {"attr_matrix": graph.x}
    np.savez(path, **arrays)  # type: ignore[arg-type]


def _parts(name: str, matrix: sparse.csr_array) -> dict[str, np.ndarray]:
    return {f"{name}_{n}": getattr(matrix, n) for n in ("data", "indices", "indptr", "shape")}


def _words(label: np.ndarray, vocabulary: int) -> sparse.csr_array:
    """A third of a node's words come from its class's own part of the vocabulary."""
    words = np.random.default_rng(0).integers(vocabulary, size=(len(label), WORDS))
    own, third = vocabulary // (label.max() + 1), WORDS // 3
    words[:, :third] = label[:, None] * own + words[:, :third] % own
    rows = np.repeat(np.arange(len(label)), WORDS)
    entries = np.ones(len(rows), bool), (rows, words.ravel())
    return sparse.csr_array(entries, (len(label), vocabulary)).astype(np.float32)
