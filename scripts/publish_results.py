"""Rebuild results/: run the sweeps, then copy out what names no account.

    python -m scripts.publish_results --ethereum PATH --stream PATH --graph PATH --links PATH \\
        --amazon PATH --molecules PATH --aromaticity PATH
    python -m scripts.publish_results ccc --stream PATH
    python -m scripts.publish_results ccc --stored DIR

Name folders to rebuild only those. The sweeps are kept in results/runs/, so the command continues
where it stopped. With --stored nothing is run: the folder is published from that finished sweep.
"""

import argparse
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import sweep
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.io.transactions.files import load_network
from scripts import findings_figure
from sweep.config.grid_files import load_grid
from sweep.reporting.inference import Estimate
from sweep.reporting.options import Options
from sweep.reporting.publish import publish

RESULTS = Path(__file__).parents[1] / "results"
EDGES = str(RESULTS / "edges.toml")
MAIN = ["acc", "bwt", "fm", "leaks", "stages-keep-gcn", "stages-keep-gin"]


class Sweep(NamedTuple):
    """What stands behind one published folder."""

    grid: str
    data: str  # the option that names its data
    changes: dict[str, Any]
    keep: list[str]  # the tables and figures to publish


SEARCHED = ["acc", "bwt", "pairs-acc", "chosen", "cost", "leaks"]
TEN = {"seeds": 10}
STREAMS = {"dataset": ["CollegeMsg.txt", "soc-sign-bitcoinotc.csv.gz"]}
SWEEPS = {
    "paper": Sweep(
        "paper",
        "ethereum",
        {},
        [*MAIN, "convergence-*", "acc-intervals", "effects-acc", "pairs-acc", "chosen", "cost"],
    ),
    "deploy": Sweep(
        "deploy",
        "ethereum",
        {},
        ["next", "recall-next", "next-by-*", "pairs-next", "tested-counts", "chosen", "leaks"],
    ),
    "leakage": Sweep(
        "leakage", "ethereum", TEN | {"strategy": ["naive", "kar"]}, ["acc", "variants", "leaks"]
    ),
    "edges": Sweep(EDGES, "ethereum", {}, ["acc"]),
    "ccc": Sweep("ccc", "stream", {}, ["pm-fm", "final", "pairs-pm", "pairs-fm", "chosen"]),
    "ccc-paper": Sweep("ccc-paper", "stream", {}, ["ccc-*", "pm-fm", "final", "chosen", "cost"]),
    "class-il": Sweep("class-il", "graph", {}, SEARCHED),
    "task-il": Sweep("task-il", "graph", {}, ["acc", "bwt", "chosen"]),
    "memory": Sweep(str(RESULTS / "memory.toml"), "graph", {}, ["acc", "cost"]),
    "cglb": Sweep("cglb", "graph", TEN, ["acc", "bwt", "chosen", "leaks"]),
    "twp-amazon": Sweep("twp-amazon", "amazon", {"seeds": 3}, ["twp-amazon", "leaks"]),
    "cglb-graphs": Sweep("cglb-graphs", "molecules", {}, ["cglb-graphs-*", "leaks"]),
    "graphs": Sweep("graphs", "aromaticity", {"min_class_size": 21}, SEARCHED),  # CGLB's classes
    "links": Sweep(
        "links",
        "links",
        STREAMS,
        ["mrr", "historical-mrr", "new*-mrr", "pairs-mrr", "ap", "cost", "chosen", "leaks"],
    ),
    "half-life": Sweep(str(RESULTS / "half-life.toml"), "links", STREAMS, ["mrr", "new*-mrr"]),
    "dyglib": Sweep(
        "dyglib",
        "links",
        {"dataset": ["CollegeMsg.txt", "ml_enron.csv.gz"]},
        ["dyglib-*", "ap", "historical-ap", "inductive-ap", "cost", "leaks"],
    ),
}


def export(source: Path, target: Path, keep: list[str]) -> None:
    """The tables, figures and manifest, and the test scores of each seed and stage."""
    results = sweep.load(source)
    if (results.runs["status"] == "missing").any():
        raise sweep.InputError(f"{source}: the sweep has runs missing; its command continues it")
    report = source / "report"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    manifest = json.loads((source / "manifest.json").read_text())
    manifest["notes"] = [re.sub(", such as 0x[0-9a-f]+", "", note) for note in manifest["notes"]]
    manifest.pop("commands", None)  # they name paths of the machine; SWEEPS says what ran
    (target / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
    files = [report / "summary.csv"]
    for stem in keep:
        files += [*report.glob(f"tables/{stem}.md"), *report.glob(f"tables/{stem}.tex")]
        files += report.glob(f"figures/{stem}.png")
    for path in files:
        shutil.copy(path, target)
    results.runs.to_csv(target / "runs.csv", index=False, float_format="%.6g")
    tested = results.scores[results.scores["trial"].isin(results.runs["trial"])]
    tested = tested.query("split == 'test'")[["trial", "trained", "scored", "n", "accuracy"]]
    tested.to_csv(target / "scores.csv", index=False, float_format="%.6g")


def contrasts(published: Path) -> Iterator[dict[str, Any]]:
    """Differences paired by seed, from each published runs.csv.

    A seed's value is its mean over the cells that are selected. The intervals cover the seeds
    alone, so these are sweeps with no search.
    """

    def contrast(name: str, first: str, second: str) -> dict[str, Any]:
        runs = pd.read_csv(published / name / "runs.csv")
        sides = {"first": runs.query(first), "second": runs.query(second)}
        one, other = (each.groupby("seed")["ACC"].mean() for each in sides.values())
        row: dict[str, Any] = {"sweep": name, "metric": "ACC", "first": first, "second": second}
        row |= {"first_mean": 100 * one.mean(), "second_mean": 100 * other.mean()}
        row |= Estimate.of(one - other).columns(scale=100)
        row["median"] = 100 * (one - other).median()
        for side, each in sides.items():
            trials = each.drop_duplicates("trial")
            stages = trials["collapse_stage"].dropna().astype(int).sort_values()
            row[f"{side}_collapsed"] = f"{len(stages)} of {len(trials)}"
            row[f"{side}_collapse_stages"] = " ".join(map(str, stages))
        return row

    variant = "strategy not in ('majority', 'no_graph') and variant == '{}'".format
    for each in list(load_grid("leakage", {}).variants)[1:]:
        yield contrast("leakage", variant(each), variant("paper"))
    for each in load_grid(EDGES, {}).variants:
        pair = (f"{variant(each)} and edges == '{edges}'" for edges in ("drop", "keep"))
        yield contrast("edges", *pair)


def isolation(data: Path) -> Iterator[dict[str, Any]]:
    """How many test centres have no edge, and the accuracy of calling just those normal."""
    benchmark, grid = PhishingBenchmark(load_network(sweep.Data(data))), load_grid(EDGES, {})
    for cell in grid.cells:
        if cell.labels["variant"] in ("paper", "normal-negatives"):
            datasets = (
                benchmark.build(cell.settings({}).benchmark.fields, "reappearing", s)
                for s in range(5)
            )
            sets = [stage["test"] for dataset in datasets for stage in dataset.stages]
            alone = np.concatenate([np.diff(each.edge_ptr) == 0 for each in sets])
            phishing = np.concatenate([each.y == 1 for each in sets])
            yield {name: cell.labels[name] for name in ("variant", "edges")} | {
                "phishing_alone": 100 * alone[phishing].mean(),
                "negatives_alone": 100 * alone[~phishing].mean(),
                "rule_accuracy": 100 * (alone != phishing).mean(),
            }


def main(arguments: list[str] | None = None, published: Path = RESULTS) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("names", nargs="*", metavar="FOLDER", help=f"of {', '.join(SWEEPS)}; default: all")
    add("--ethereum", type=Path, help="XBlock's first-order data")
    add("--stream", type=Path, help="Cora as a stream")
    add("--graph", type=Path, help="Cora as a static graph, such as cora.npz")
    add("--amazon", type=Path, help="Amazon Computers, such as amazon_computers.npz")
    add("--molecules", type=Path, help="a folder with the files of the grid cglb-graphs")
    add("--aromaticity", type=Path, help="of those, aromatic_atom_count.csv")
    add("--links", type=Path, help="a folder that holds CollegeMsg, Bitcoin OTC and DyGLib's Enron")
    add("--stored", type=Path, metavar="DIR", help="publish this sweep, and run none")
    args = parser.parse_args(arguments)
    names = args.names or list(SWEEPS)
    for name in names:
        if name not in SWEEPS:
            parser.error(f"{name} is none of {', '.join(SWEEPS)}")
        if not (args.stored or getattr(args, SWEEPS[name].data)):
            parser.error(f"{name} needs --{SWEEPS[name].data}")
    if args.stored and len(names) > 1:
        parser.error("--stored is for one folder: name it")

    try:
        for name in names:
            grid, data, changes, keep = SWEEPS[name]
            source = args.stored or published / "runs" / name
            if args.stored:
                publish([source], Options())  # its report may be from an earlier release
            else:
                sweep.run_sweep(grid, getattr(args, data), out=source, changes=changes)
            export(source, published / name, keep)
    except sweep.InputError as error:
        parser.error(str(error))
    tables = {"contrasts": pd.DataFrame(contrasts(published))}
    if "edges" in names and args.ethereum:
        tables["isolation"] = pd.DataFrame(isolation(args.ethereum))
    for name, table in tables.items():
        table.to_csv(published / f"{name}.csv", index=False, float_format="%.1f")
    if set(names) & set(findings_figure.PANELS):
        findings_figure.draw(published)


if __name__ == "__main__":
    main()
