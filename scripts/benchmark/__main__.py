"""The speed benchmarks: python -m scripts.benchmark SUBCOMMAND --help

Every figure is the median of runs that take turns. Run them on an idle machine, and compare ratios
rather than times. The command exits with 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from cgl import gnns
from scripts.benchmark import (
    large_graphs,
    large_networks,
    links,
    methods,
    molecules,
    published_grid,
    reports,
    search,
    sweeps,
    temporal_peers,
    training,
)
from scripts.benchmark.timing import MISSES

GNNS = list(training.COMPILED)
ARGUMENTS: dict[str, dict[str, Any]] = {
    "--against": {"type": Path, "metavar": "CHECKOUT", "help": "time its code too, in turns"},
    "--ap": {"nargs": "+", "type": float, "default": [90.0, 96.0], "help": "on validation, in %%"},
    "--avalanche": {"metavar": "PYTHON", "help": "see peer_avalanche.py"},
    "--cells": {"type": Path, "nargs": "+", "default": [], "help": "further recorded cells"},
    "--data": {"help": "transactions or graphs; default: synthetic ones"},
    "--device": {"default": "cpu"},
    "--dgl": {"metavar": "PYTHON", "help": "see peer_dgl.py"},
    "--dyglib": {"type": temporal_peers.checkout, "metavar": "CHECKOUT", "help": "of DyGLib"},
    "--engine": {"nargs": "+", "help": "default: torch, and compiled or on a GPU graphed"},
    "--epochs": {"type": int, "default": 20, "help": "of each stage; `torch` always has 2"},
    "--events": {"metavar": "FILE", "help": "timed edges; default: synthetic ones"},
    "--gnn": {"nargs": "+", "choices": [*gnns.known()], "default": GNNS},
    "--graph": {"help": "a static graph; default: a synthetic one"},
    "--keep": {"type": Path, "metavar": "FOLDER", "help": "where the sweeps are stored, once"},
    "--labels": {"metavar": "FILE"},
    "--limit": {"type": float, "default": 600.0, "help": "CPU seconds for each peer; 0 for none"},
    "--model": {"default": "history", "help": "a value of the field gnn"},
    "--out": {"type": Path, "default": search.HOME, "help": "for the tables and the figure"},
    "--pickle": {"action": "store_true", "help": "read MulDiGraph.pkl, not Parquet"},
    "--processes": {"nargs": "+", "type": int, "default": [1, 4, 8]},
    "--scale": {"type": float, "default": 1.0, "help": "a share of the full size"},
    "--settings-of": {"choices": ["uci", "enron"], "default": "uci", "help": "for the peers"},
    "--stages": {"type": int, "default": 1},
    "--strategy": {"nargs": "+"},
    "--stream": {"nargs": "+", "help": "default: a synthetic one"},
    "--tpnet": {"type": temporal_peers.checkout, "metavar": "CHECKOUT", "help": "of TPNet"},
    "folder": {"type": Path, "help": "where the networks are made, once (1 GB; pickled 2.5 GB)"},
    "like": {"choices": large_graphs.SIZES},
}
Benchmark = Callable[[argparse.Namespace], Iterator[str]]
#: Each subcommand's function and arguments, and those of its defaults that differ.
COMMANDS: dict[str, tuple[Benchmark, str, dict[str, object]]] = {
    "headline": (training.headline, "--data --labels --stream --against", {"rounds": 7}),
    "steps": (
        training.steps,
        "--data --labels --gnn --strategy --engine --epochs --device --avalanche --against",
        {"strategy": ["kar"]},
    ),
    "streams": (training.streams, "--stream --gnn --device --dgl --against", {}),
    "packed": (
        training.packed,
        "--data --labels --processes --epochs --device",
        {"device": "cuda", "epochs": 50},
    ),
    "strategies": (methods.beside_naive, "--stream --strategy", {}),
    "class-il": (methods.class_il, "--graph --strategy --against", {"rounds": 1}),
    "costly-methods": (methods.costly, "--stream --strategy --against", {"rounds": 1}),
    "growth": (methods.growth, "--strategy --scale", {}),
    "condense": (methods.condense, "--graph", {}),
    "classes": (large_graphs.classes, "like --strategy --scale --against", {"rounds": 1}),
    "cores": (large_graphs.cores, "--scale --epochs", {}),
    "links": (links.beside_stock, "--stream --epochs", {"epochs": 100}),
    "links-growth": (links.growth, "--scale --model --epochs", {"epochs": 1, "rounds": 1}),
    "graphs": (
        molecules.beside_stock,
        "--data --gnn --epochs",
        {"epochs": 5, "gnn": [*GNNS, "gcn_residual"]},
    ),
    "graphs-growth": (molecules.growth, "--scale --epochs", {"epochs": 5, "rounds": 1}),
    "dyglib": (
        temporal_peers.beside_peers,
        "--events --dyglib --tpnet --settings-of --ap --limit",
        {"rounds": 1},
    ),
    "scale": (large_networks.scale, "folder --pickle --scale --against", {"rounds": 1}),
    "kar-published": (
        published_grid.published_grid,
        "--data --labels --gnn --strategy --scale --against",
        {
            "rounds": 1,
            "scale": 0.08,
            "gnn": [*published_grid.EDGES],
            "strategy": published_grid.STRATEGIES,
        },
    ),
    "quick": (sweeps.quick, "--against", {"rounds": 1}),
    "ray-overhead": (sweeps.overhead, "--scale --stages --against", {"rounds": 1}),
    "ray-workers": (sweeps.workers, "--scale", {"rounds": 1}),
    "ray-sharing": (sweeps.sharing, "--scale", {"rounds": 1}),
    "search": (search.search, "--cells --out", {"rounds": 40}),
    "record-cells": (search.record_cells, "--data --graph --stream", {}),
    "report": (reports.report, "--data --labels --scale --keep --against", {"rounds": 1}),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="SUBCOMMAND")
    for name, (run, arguments, defaults) in COMMANDS.items():
        command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        command.add_argument("--rounds", type=int, default=3, help="runs behind each median")
        for argument in arguments.split():
            command.add_argument(argument, **ARGUMENTS[argument])
        command.set_defaults(run=run, **defaults)
    options = parser.parse_args()
    if (other := getattr(options, "against", None)) and not (other / "sweep").is_dir():
        parser.error(f"--against {other}: is no checkout of the product")
    if getattr(options, "device", "").startswith("cuda") and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    torch.set_num_threads(1)
    missed = False
    for line in options.run(options):
        print(line, flush=True)
        missed |= MISSES in line
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
