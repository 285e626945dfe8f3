"""What each strategy adds to a sequence on nodes."""

import itertools
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch_geometric.data import Data

import sweep
from cgl import strategies
from cgl.data.streams.synthetic import synthetic_stream
from cgl.settings import parse_settings
from scripts.benchmark import stock
from scripts.benchmark.contest import Contest, exported
from scripts.benchmark.timing import at_least, at_most
from scripts.benchmark.training import NODES
from scripts.benchmark.trials import Job

OF_NAIVE, ONLY_REPORTED = 2, ("gem", "gem_all_classes", "cat")
CONDENSING_TARGET, CONDENSING_STEPS = 5, 50
BRIEF = NODES.but(cat_steps=20, tpp_pretraining=20)


def chosen_strategies(options: Namespace) -> list[str]:
    """Those that the user named, or else all that have a GNN."""
    settings = (
        parse_settings(NODES.fields | {"strategy": each}) for each in strategies.taking("node")
    )
    return options.strategy or [s.strategy.name for s in settings if not s.strategy.is_reference]


def beside_naive(options: Namespace) -> Iterator[str]:
    """Each strategy's sequence on a stream, beside naive on the nodes that it is offered."""
    with Contest(options.rounds) as contest:
        for path, name in itertools.product(options.stream or [None], chosen_strategies(options)):
            base = BRIEF._replace(data=path)
            nodes = "all" if strategies.known()[name].centres == "all" else "touched"
            jobs = {"own": base.but(strategy=name), "naive": base.but(train_nodes=nodes)}
            own, naive = (each["seconds"] for each in contest.run(jobs, {}).values())
            ratio = at_most(own / naive, OF_NAIVE, "×")
            ratio = f"{own / naive:.2f}×" if name in ONLY_REPORTED else ratio
            yield f"{path or 'SYNTHETIC stream'}, {name}: {own:.2f} s, {ratio} naive's time"


def growth(options: Namespace) -> Iterator[str]:
    """Each strategy on SYNTHETIC streams of two sizes. A quadratic step shows as about 100×."""
    sizes = [round(options.scale * each) for each in (17_000, 170_000)]
    with tempfile.TemporaryDirectory() as folder:
        base = BRIEF.but(stages=3, epochs=5)
        jobs = {str(n): base._replace(data=_stream(Path(folder, str(n)), n)) for n in sizes}
        for name in chosen_strategies(options):
            with Contest(options.rounds) as contest:  # a new process, for a peak of its own
                small, large = contest.run(
                    {size: job.but(strategy=name) for size, job in jobs.items()}, {}
                ).values()
            yield (
                f"{name}: {small['seconds']:.2f} s on {sizes[0]:,} SYNTHETIC nodes, "
                f"{large['seconds'] / small['seconds']:.1f}× that on {sizes[1]:,}, "
                f"peak {large['gigabytes']:.2f} GB"
            )


def _stream(folder: Path, nodes: int) -> str:
    data = synthetic_stream(nodes=nodes, edges=8 * nodes, features=128, classes=10, steps=3)
    columns = {"x": data.x, "y": data.label, "node_time": data.lives[0]}
    columns |= {"edge_index": data.edges[:2], "edge_time": data.edges[2]}
    sweep.save_stream(Data(**{name: torch.tensor(each) for name, each in columns.items()}), folder)
    return str(folder)


def condense(options: Namespace) -> Iterator[str]:
    """CaT's condensation to ten nodes a class, beside its form in plain torch."""
    base = Job({"benchmark": "classes", "epochs": 1}, options.graph)
    cat = base.but(strategy="cat", memory_budget=10)
    jobs = {"with": cat.but(cat_steps=CONDENSING_STEPS), "without": cat.but(cat_steps=0)}
    with exported(base) as folder, Contest(options.rounds) as contest:
        found = contest.run(
            jobs, {"plain": partial(stock.condensing, folder, 10, CONDENSING_STEPS)}
        )
        steps = CONDENSING_STEPS * len(list(folder.iterdir()))
    ours = found["with"]["training"] - found["without"]["training"]
    ratio = at_least(found["plain"]["seconds"] / ours, CONDENSING_TARGET)
    yield f"{options.graph or 'SYNTHETIC graph'}: {1000 * ours / steps:.1f} ms a step, {ratio}"
