"""Rebuild results/: run the sweeps, then copy out what names no account.

    python scripts/publish_results.py --ethereum PATH --cora PATH

The sweeps are kept in results/runs/, so the command continues where it stopped.
"""

import argparse
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sweep
from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.data.files import load_network
from sweep.grid_files import load_grid
from sweep.reporting.inference import Estimate

RESULTS = Path(__file__).parents[1] / "results"
EDGES = str(RESULTS / "edges.toml")
MAIN = ["acc", "bwt", "fm", "leaks", "stages-keep-gcn", "stages-keep-gin"]
#: For each folder: the grid, the changes to it, and the tables and figures to keep.
SWEEPS: dict[str, tuple[str, dict[str, Any], list[str]]] = {
    "paper": (
        "paper",
        {"epochs": 300, "lr": 0.005, "seeds": 3},
        [*MAIN, "kar-table5-*", "cost", "cost-keep-gin"],
    ),
    "strict": ("strict", {"budget": 4, "seeds": 3}, [*MAIN, "chosen"]),
    "leakage": ("leakage", {}, ["acc", "variants", "leaks"]),
    "edges": (EDGES, {}, ["acc"]),
    "ccc-cora": ("ccc", {}, ["pm-fm", "final", "chosen", "stages*"]),
}


def export(name: str, results: sweep.Results) -> None:
    """The tables, figures and manifest, and the test scores of each seed and stage."""
    source, target = RESULTS / "runs" / name, RESULTS / name
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    report = source / "report"
    manifest = json.loads((source / "manifest.json").read_text())
    manifest["notes"] = [re.sub(", such as 0x[0-9a-f]+", "", note) for note in manifest["notes"]]
    (target / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
    files = [report / "summary.csv"]
    for stem in SWEEPS[name][2]:
        files += [*report.glob(f"tables/{stem}.md"), *report.glob(f"tables/{stem}.tex")]
        files += report.glob(f"figures/{stem}.png")
    for path in files:
        shutil.copy(path, target)
    results.runs.to_csv(target / "runs.csv", index=False, float_format="%.6g")
    tested = results.scores[results.scores["trial"].isin(results.runs["trial"])]
    tested = tested.query("split == 'test'")[["trial", "trained", "scored", "n", "accuracy"]]
    tested.to_csv(target / "scores.csv", index=False, float_format="%.6g")


def contrasts(all_results: dict[str, sweep.Results]) -> Iterator[dict[str, Any]]:
    """Differences paired by seed. A seed's value is its mean over the cells that are selected."""

    def contrast(name: str, metric: str, first: str, second: str) -> dict[str, Any]:
        runs = all_results[name].runs
        one, other = (runs.query(each).groupby("seed")[metric].mean() for each in (first, second))
        head = {"sweep": name, "metric": metric, "first": first, "second": second}
        means = {"first_mean": 100 * one.mean(), "second_mean": 100 * other.mean()}
        return head | means | Estimate.of(one - other).columns(scale=100)

    kept = "edges == 'keep' and strategy == '{}'".format
    for name in ("paper", "strict"):
        for other in ("retraining", "naive", "ewc", "lwf", "twp"):
            yield contrast(name, "ACC", kept("kar"), kept(other))
        yield contrast(name, "ACC", kept("kar").replace("keep", "drop"), kept("kar"))
    for strategy in ("kar", "retraining"):
        yield contrast("strict", "ACC", kept(strategy), kept("no_graph"))
    variant = "strategy not in ('majority', 'no_graph') and variant == '{}'".format
    for each in list(load_grid("leakage", {}).variants)[1:]:
        yield contrast("leakage", "ACC", variant(each), variant("paper"))
    for each in load_grid(EDGES, {}).variants:
        pair = (f"{variant(each)} and edges == '{edges}'" for edges in ("drop", "keep"))
        yield contrast("edges", "ACC", *pair)
    for other in ("naive", "twp", "continualgnn"):
        yield contrast("ccc-cora", "FM", "strategy == 'ccc'", f"strategy == '{other}'")


def isolation(data: Path) -> Iterator[dict[str, Any]]:
    """How many test centres have no edge, and the accuracy of calling just those normal."""
    benchmark, grid = PhishingBenchmark(load_network(sweep.Data(data))), load_grid(EDGES, {})
    for cell in grid.cells:
        if cell.labels["variant"] in ("paper", "normal-negatives"):
            datasets = (benchmark.build(cell.settings({}), "reappearing", s) for s in range(5))
            sets = [stage["test"] for dataset in datasets for stage in dataset.stages]
            alone = np.concatenate([np.diff(each.edge_ptr) == 0 for each in sets])
            phishing = np.concatenate([each.y == 1 for each in sets])
            yield {name: cell.labels[name] for name in ("variant", "edges")} | {
                "phishing_alone": 100 * alone[phishing].mean(),
                "negatives_alone": 100 * alone[~phishing].mean(),
                "rule_accuracy": 100 * (alone != phishing).mean(),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ethereum", type=Path, required=True, help="XBlock's first-order data")
    parser.add_argument("--cora", type=Path, required=True, help="Cora as a stream")
    args = parser.parse_args()
    all_results = {}
    for name, (grid, changes, _) in SWEEPS.items():
        data, out = args.cora if grid == "ccc" else args.ethereum, RESULTS / "runs" / name
        all_results[name] = sweep.run_sweep(grid, data, out=out, changes=changes)
        export(name, all_results[name])
    tables = {
        "contrasts": pd.DataFrame(contrasts(all_results)),
        "isolation": pd.DataFrame(isolation(args.ethereum)),
    }
    for name, table in tables.items():
        table.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.1f")


if __name__ == "__main__":
    main()
