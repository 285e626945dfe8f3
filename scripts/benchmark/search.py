"""The search on recorded cells, beside choosing on six seeds and beside stock Optuna."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from scripts.benchmark.timing import MISSES, ROOT, at_most

HOME = ROOT / "results" / "searches"
CELLS = HOME / "cells"


def record_cells(options: argparse.Namespace) -> Iterator[str]:
    """Record the cells of the benchmark `search`, for the data that are named."""
    from scripts.searches.recording import LATTICES, record

    data = {"ethereum": options.data, "graph": options.graph, "stream": (options.stream or [""])[0]}
    for name, lattice in LATTICES.items():
        if data[lattice.data]:
            record(lattice, Path(data[lattice.data])).to_csv(CELLS / f"{name}.csv", index=False)
            yield f"Recorded {name}"


def search(options: argparse.Namespace) -> Iterator[str]:
    """How well the search chooses, what that costs, and how honest the tests are."""
    from scripts.searches.judging import SMALL, USUAL, Draws  # a GPU's benchmarks do without Optuna
    from scripts.searches.replaying import Recorded

    choices, tests, curves = [], [], []
    for path in [*options.cells, *sorted(CELLS.glob("*.csv"))]:
        draws = Draws.of(Recorded.read(path), options.rounds)
        choices.append(choice := draws.choice())
        tests += (own := [draws.honesty(budget) for budget in draws.by_budget])
        tests.append(draws.honesty(USUAL, raced=False))
        differs = max(each["differs"] for each in own if each["budget"] >= SMALL)
        curves += (curve := list(draws.curve()) if draws.cell.by_stage else [])
        behind = [str(each["budget"]) for each in curve if each["lead"] < 0]
        yield (
            f"{path.stem}: loses {at_most(choice['loss'], 1, ' points')} to six seeds, takes "
            f"{at_most(choice['time_race'], 1.5, '×')} the time of one seed, and differs from "
            f"itself in {at_most(differs, 5, '%')}"
            + f"; {MISSES} stock Optuna's score at the budgets {', '.join(behind)}"
            * bool(behind)
        )
    options.out.mkdir(parents=True, exist_ok=True)
    for name, rows in {"choice": choices, "honesty": tests, "beside-optuna": curves}.items():
        pd.DataFrame(rows).to_csv(options.out / f"{name}.csv", index=False, float_format="%.2f")
    draw(pd.DataFrame(curves)).savefig(options.out / "beside-optuna.png", dpi=110)


def draw(curves: pd.DataFrame) -> Figure:
    """For each cell, the winner's test score against the CPU time of the search."""
    cells = list(curves.groupby("cell", sort=False))
    rows = math.ceil((len(cells) + 1) / 4)
    figure = Figure((11, 2.6 * rows), layout="constrained")
    panels = figure.subplots(rows, 4, squeeze=False).ravel()
    for panel, (name, own) in zip(panels, cells, strict=False):
        panel.errorbar(own["seconds"], own["ours"], own["lead_error"], fmt="o-", label="cgl-sweep")
        panel.plot(own["seconds"], own["stock"], "s--", label="TPE with the median pruner")
        panel.set(title=name, xlabel="CPU seconds of the search", ylabel="Winner's test score (%)")
    for panel in panels[len(cells) :]:
        panel.set_axis_off()
    title = "Bars: the difference's standard error"
    panels[len(cells)].legend(*panels[0].get_legend_handles_labels(), title=title, loc="center")
    return figure
