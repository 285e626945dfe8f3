"""A slice of the grid `kar-published`, from the command to the report, beside another checkout.

The whole grid has 48 cells, each with 9 settings and 5 seeds. The slice is cut in three ways:

- It has all six strategies with all four GNNs, but each GNN in one edge scenario alone. Those are
  chosen so that the 24 cells take half of the training time of the 48.
- It has the middle learning rate alone, and so 3 settings a cell, with 2 seeds.
- The epochs are 100, 300 and 500 times `--scale`.

That makes 120 trials. Starting, scoring and the report do not shrink with the epochs, so they weigh
far more here than in the whole grid.
"""

import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from scripts.benchmark.timing import ROOT, at_least

STRATEGIES = ["naive", "ewc", "lwf", "twp", "kar", "retraining"]
EDGES = {"gcn": "keep", "gat": "drop", "gatv2": "keep", "gin": "drop"}
WORKERS = 2
_CELL = ["gnn", "strategy"]
_COMPILE = """
import sys, sweep
for gnn in sys.argv[2:]:
    for strategy in ("lwf", sys.argv[1]):
        sweep.run_sequence({"gnn": gnn, "strategy": strategy, "epochs": 1, "stages": 2})
"""


class _Run(NamedTuple):
    seconds: float
    trials: pd.DataFrame
    profile: str


def published_grid(options: Namespace) -> Iterator[str]:
    """A slice of `kar-published` as a whole command on two workers, with the kernels compiled."""
    checkouts = [ROOT, *filter(None, [options.against])]
    for each in checkouts:
        _python(each, "-c", _COMPILE, _twp(each), *options.gnn)
    rounds = [[_run(each, options) for each in checkouts] for _ in range(options.rounds)]
    runs = [
        sorted(each, key=lambda run: run.seconds)[len(each) // 2]
        for each in zip(*rounds, strict=True)
    ]
    for checkout, run in zip(checkouts, runs, strict=True):
        yield f"{checkout}: {run.seconds:.1f} s. {run.profile}"
    if options.against:
        ours, theirs = runs
        yield f"As the commands ran: {theirs.seconds / ours.seconds:.1f}×"
        further = _confirming(theirs.trials, ours.trials) - _confirming(
            theirs.trials, theirs.trials
        )
        seconds = theirs.seconds + further / WORKERS
        yield f"With the epochs that our search chose, the other would take {seconds:.1f} s"
        yield f"For the same trials: {at_least(seconds / ours.seconds, 4)}"


def _confirming(timed: pd.DataFrame, choosing: pd.DataFrame) -> float:
    """The seconds of the trials that one search chose, by the search trials of `timed`."""
    searched = timed.query("phase == 'search'")[[*_CELL, "epochs", "train_seconds"]]
    chosen = choosing.query("phase == 'confirm'")[[*_CELL, "epochs"]]
    return chosen.merge(searched)["train_seconds"].sum()


def _twp(checkout: Path) -> str:
    """What it calls the form of TWP that follows the paper's formula."""
    code = (checkout / "cgl" / "strategies" / "twp.py").read_text(encoding="utf-8")
    return "twp_formula" if "twp_formula" in code else "twp"


def _grid(checkout: Path, options: Namespace) -> str:
    named = [_twp(checkout) if each == "twp" else each for each in options.strategy]
    epochs = sorted({max(1, round(options.scale * each)) for each in (100, 300, 500)})
    lines = ["seeds = 2", "[fixed]", "protocol = 'paper'", "component = 'largest'", "lr = 0.003"]
    if (checkout / "sweep/search/racing.py").exists():  # so that all checkouts run the same trials
        lines = ["racing = false", "search_strengths = false", *lines]
    lines += ["[axes]", f"strategy = {named}", "[search]", f"epochs = {epochs}"]
    for gnn in options.gnn:
        lines += [f"[variants.{gnn}]", f"gnn = '{gnn}'", f"edges = '{EDGES[gnn]}'"]
    return "\n".join(lines)


def _run(checkout: Path, options: Namespace) -> _Run:
    with tempfile.TemporaryDirectory() as folder:
        (grid := Path(folder, "slice.toml")).write_text(_grid(checkout, options))
        arguments = ["--grid", grid, "--out", out := Path(folder, "out"), "--workers", WORKERS]
        for option, path in {"--data": options.data, "--labels": options.labels}.items():
            arguments += [option, Path(path).resolve()] if path else []
        start = time.time()
        said = _python(checkout, "-m", "sweep.run", "--no-cache", *arguments)
        end, table = time.time(), out / "trials.parquet"
        trials = pd.read_parquet(table).replace({"strategy": {"twp_formula": "twp"}})
        stored = [each.stat().st_mtime for each in table.iterdir() if "empty" not in each.name]
    profile = (
        f"{min(stored) - start:.1f} s to the first result, {max(stored) - min(stored):.1f} s to "
        f"the last, and {end - max(stored):.1f} s after it. Its {len(trials)} trials count "
        f"{trials['steps'].sum():,.0f} steps and {trials['train_seconds'].sum():.1f} s of training."
    )
    saved = [line for line in said.splitlines() if "done once" in line]
    return _Run(end - start, trials, " ".join([profile, *saved]))


def _python(checkout: Path, *arguments: object) -> str:
    """Run Python on this checkout's code. Returns what it wrote to stderr."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stderr
