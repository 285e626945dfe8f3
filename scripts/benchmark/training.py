"""Training beside stock PyG and the peers, on one thread."""

import itertools
import multiprocessing
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from cgl import strategies
from scripts.benchmark import stock
from scripts.benchmark.contest import Contest, Way, exported, peer
from scripts.benchmark.timing import Measured, at_least, at_most, medians
from scripts.benchmark.trials import Job, timed, warm_up

PHISHING = Job({"protocol": "paper", "component": "largest", "strategy": "kar"})
NODES = Job({"benchmark": "nodes", "strategy": "naive", "epochs": 50, "lr": 0.01})
#: How many times faster than stock PyG we set out to be.
COMPILED = {"gcn": 25, "gin": 20, "sage": 15, "gat": 10, "gatv2": 10}
OTHER_ENGINES = {"torch": 1.5, "graphed": 10}
WHOLE_TRIAL, WHOLE_EPOCHS = 0.8, 300  # a trial of that length has this share of a step's target
ON_STREAMS = {"gcn": 15, "gin": 15, "sage": 15, "gat": 8, "gatv2": 8}
GCN_ON_CORA = 25
SLOWER = 1.11  # than another checkout, which leaves 90% of its ratio


def steps(options: Namespace) -> Iterator[str]:
    """Training steps on subgraphs, and whole trials with importances and scoring."""
    base = PHISHING._replace(data=options.data, labels=options.labels, device=options.device)
    yield f"Subgraphs of {options.data or 'SYNTHETIC data'}, on {options.device}"
    engines = options.engine or ["torch", "compiled" if options.device == "cpu" else "graphed"]
    with Contest(options.rounds, options.against) as contest:
        for strategy in options.strategy:
            with exported(base, strategies.known()[strategy].centres) as folder:
                for gnn, engine in itertools.product(options.gnn, engines):
                    epochs = 2 if engine == "torch" else options.epochs
                    job = base.but(strategy=strategy, gnn=gnn, engine=engine, epochs=epochs)
                    others: dict[str, Way] = {
                        "stock": partial(stock.on_subgraphs, gnn, folder, options.device)
                    }
                    for method in ("Naive", "EWC") if options.avalanche else ():
                        way = partial(peer, options.avalanche, "avalanche", method, gnn, folder)
                        others[f"Avalanche's {method}"] = way
                    found = contest.run({"ours": job}, others)
                    yield f"{strategy}, {gnn}, {engine}: {_steps_text(found, gnn, engine, epochs)}"


def _steps_text(found: dict[str, Measured], gnn: str, engine: str, epochs: int) -> str:
    ours, theirs = found["ours"], found["stock"]["step"]
    step, target = ours["training"] / ours["steps"], OTHER_ENGINES.get(engine, COMPILED[gnn])
    parts = [f"a step takes {1000 * step:.3f} ms, {at_least(theirs / step, target)} stock PyG"]
    judged = ["training"]
    if epochs >= WHOLE_EPOCHS:
        judged.append("seconds")
        whole = theirs * ours["steps"] / ours["seconds"]
        parts.append(f"the whole trial {at_least(whole, WHOLE_TRIAL * target)}")
    peers = {name: each for name, each in found.items() if name.startswith("Avalanche")}
    parts += [f"{each['step'] / step:.0f}× {name}" for name, each in peers.items()]
    return "; ".join([*parts, f"peak so far {ours['gigabytes']:.2f} GB"]) + _against(found, *judged)


def streams(options: Namespace) -> Iterator[str]:
    """Naive sequences of 50 epochs a stage on node streams."""
    with Contest(options.rounds, options.against) as contest:
        for path in options.stream or [None]:
            base = NODES._replace(data=path, device=options.device)
            name = Path(path).name if path else "SYNTHETIC stream"
            with exported(base) as folder:
                for gnn in options.gnn:
                    make = partial(stock.StockGNN, gnn)
                    others: dict[str, Way] = {
                        "stock": partial(stock.on_nodes, make, folder, 50, options.device)
                    }
                    if options.dgl:
                        others["DGL"] = partial(peer, options.dgl, "dgl", gnn, folder, 50)
                    found = contest.run({"ours": base.but(gnn=gnn)}, others)
                    target = GCN_ON_CORA if (name, gnn) == ("cora", "gcn") else ON_STREAMS[gnn]
                    yield f"{name}, {gnn}: {sequence_text(found, target)}"


def sequence_text(found: dict[str, Measured], target: float) -> str:
    """A whole sequence beside the other loops."""
    seconds = found["ours"]["seconds"]
    text = f"{seconds:.2f} s, {at_least(found['stock']['seconds'] / seconds, target)} stock PyG"
    text += f"; {found['DGL']['seconds'] / seconds:.1f}× DGL" if "DGL" in found else ""
    return text + _against(found, "seconds")


def _against(found: dict[str, Measured], *judged: str) -> str:
    """Both have one yardstick, so the ratio of their ratios is that of their times."""
    if "ours against" not in found:
        return ""
    parts = []
    for measure, name in {"training": "training", "seconds": "whole trial"}.items():
        ratio = found["ours"][measure] / found["ours against"][measure]
        text = at_most(ratio, SLOWER, "×") if measure in judged else f"{ratio:.2f}×"
        parts.append(f"{name} {text}")
    return f"\n    time against the other checkout's: {', '.join(parts)}"


def headline(options: Namespace) -> Iterator[str]:
    """The ratios that the README quotes."""
    given = vars(options) | {"device": "cpu", "avalanche": None, "dgl": None}
    chosen = {"strategy": ["kar"], "engine": ["compiled"], "epochs": 20}
    yield from steps(Namespace(**given, **chosen, gnn=["gcn", "gin", "gat"]))
    yield from streams(Namespace(**given, gnn=["gcn"]))


def packed(options: Namespace) -> Iterator[str]:
    """Trials an hour, with several processes on one GPU."""
    job = PHISHING._replace(data=options.data, labels=options.labels, device=options.device)
    job = job.but(gnn="gcn", engine="graphed", epochs=options.epochs)
    for count in options.processes:
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(count, context, warm_up, (job,)) as pool:
            _slowest(pool, [job] * count)  # starts the processes
            found = medians({count: partial(_slowest, pool, [job] * count)}, options.rounds)
        rate = 3600 * count / found[count]["seconds"]
        yield f"{count} at a time: {rate:.0f} trials an hour (KAR, GCN, {options.epochs} epochs)"


def _slowest(pool: ProcessPoolExecutor, jobs: list[Job]) -> Measured:
    return {"seconds": max(each["seconds"] for each in pool.map(timed, jobs))}
