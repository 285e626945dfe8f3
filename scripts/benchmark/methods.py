"""What each strategy adds to a sequence on nodes."""

import itertools
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
from torch_geometric.data import Data

import sweep
from cgl import strategies
from cgl.io.streams.synthetic import synthetic_stream
from cgl.settings import parse_settings
from scripts.benchmark import stock
from scripts.benchmark.contest import Contest, exported
from scripts.benchmark.timing import ROOT, Measured, at_least, at_most, medians, own_process
from scripts.benchmark.training import NODES
from scripts.benchmark.trials import Fields, Job, has_strategy, timed

OF_NAIVE, ONLY_REPORTED = 2, ("gem", "gem_all_classes", "cat")
CONDENSING_TARGET, CONDENSING_STEPS = 5, 50
BRIEF = NODES.but(cat_steps=20, tpp_pretraining=20)

CLASS_IL_TARGET, COSTLY_TARGET = 4, 5
#: What the release 0.1.0 calls the forms of these strategies that it has.
FIRST_NAMES = {"gem_all_classes": "gem", "twp_formula": "twp", "cumulative": "joint"}
FIRST_NAMES |= {"ssm_per_sample": "ssm", "derpp_stage_end": "derpp"}
CAT: Fields = {"cat_split": "equal", "cat_batch": 256}  # its defaults
#: Its grid `class-il`. The fields that it searches stay at their defaults.
CLASS_IL: Fields = {"benchmark": "classes", "scenario": "class", "gnn": "gcn", "headless": True}
CLASS_IL |= {"width": 256, "dropout": 0, "epochs": 200, "lr": 0.005, "weight_decay": 0.0005}
CLASS_IL |= CAT | {"cat_steps": 500, "memory_budget": 10}
IN_CLASS_IL = ["naive", "ewc", "mas", "lwf", "ergnn", "replay", "cat", "pignn", *FIRST_NAMES]
COSTLY: dict[str, Fields] = {
    "ccc": {"strategy": "ccc"},
    "pignn": {"strategy": "pignn"},
    "gem": {"strategy": "gem"},
    "gem_all_classes": {"strategy": "gem_all_classes"},
    "cat": CAT | {"strategy": "cat", "cat_steps": 20, "memory_budget": 100},
    "cat with the grids' memory_budget of 10": CAT
    | {"strategy": "cat", "cat_steps": 20, "memory_budget": 10},
}


def chosen_strategies(options: Namespace) -> list[str]:
    """Those that the user named, or else all that have a GNN."""
    settings = (
        parse_settings(NODES.fields | {"strategy": each}) for each in strategies.taking("node")
    )
    return options.strategy or [s.strategy.name for s in settings if s.has_gnn]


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


def class_il(options: Namespace) -> Iterator[str]:
    """A trial of each cell of the first release's grid `class-il`, in one process without Ray."""
    base, totals = Job(CLASS_IL, options.graph), [0.0, 0.0]
    jobs = {
        f"{name}, edges = {edges}": base.but(strategy=name, edges=edges)
        for name, edges in itertools.product(options.strategy or IN_CLASS_IL, ("drop", "keep"))
    }
    for name, seconds in _in_turns(jobs, options):
        totals = [sum(each) for each in zip(totals, seconds, strict=False)]
        yield f"{name}: {_compared(seconds)}"
    yield f"{options.graph or 'SYNTHETIC graph'}, in all: {_compared(totals, CLASS_IL_TARGET)}"


def costly(options: Namespace) -> Iterator[str]:
    """The strategies that take longest on a stream, for 50 epochs, in one process without Ray."""
    for path in options.stream or [None]:
        jobs = {
            name: NODES._replace(data=path).but(**fields)
            for name, fields in COSTLY.items()
            if fields["strategy"] in (options.strategy or COSTLY)
        }
        for name, seconds in _in_turns(jobs, options):
            yield f"{path or 'SYNTHETIC stream'}, {name}: {_compared(seconds, COSTLY_TARGET)}"


def _in_turns(jobs: Mapping[str, Job], options: Namespace) -> Iterator[tuple[str, list[float]]]:
    """The seconds of each job here, and then in any other checkout, under the name it has there."""
    with ExitStack() as stack:
        checkouts = [ROOT, options.against] if options.against else [ROOT]
        processes = [stack.enter_context(own_process(each)) for each in checkouts]
        for name, job in jobs.items():
            ways = {each: partial(_timed_in, each, _named_for(each, job)) for each in processes}
            for way in ways.values():  # imports and compiles
                way(epochs=1, cat_steps=1, ccc_epochs=1, pignn_epochs=1)
            yield name, [each["seconds"] for each in medians(ways, options.rounds).values()]


def _named_for(process: ProcessPoolExecutor, job: Job) -> Job:
    name = str(job.fields["strategy"])
    known = process.submit(has_strategy, name).result()
    return job if known else job.but(strategy=FIRST_NAMES.get(name, name))


def _timed_in(process: ProcessPoolExecutor, job: Job, **changes: int) -> Measured:
    return process.submit(timed, job.but(**changes)).result()


def _compared(seconds: list[float], target: float = 0) -> str:
    if len(seconds) == 1:
        return f"{seconds[0]:.2f} s"
    ours, theirs = seconds
    ratio = at_least(theirs / ours, target) if target else f"{theirs / ours:.1f}×"
    return f"{ours:.2f} s against {theirs:.2f} s, {ratio}"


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
