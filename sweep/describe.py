"""Show how a network or a node stream falls into stages."""

import argparse
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tabulate import tabulate

from cgl.benchmarks.cautions import reading_notes, scarce_normals
from cgl.benchmarks.choice import Benchmark, benchmark_for
from cgl.benchmarks.node_summary import summarise_stream
from cgl.benchmarks.nodes import NodeBenchmark
from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.benchmarks.summary import summarise
from cgl.data.network import Network
from cgl.data.stream import Stream
from cgl.errors import InputError
from cgl.plugins.fields import settings_type
from cgl.settings import Settings
from sweep.cli import add_data_options, add_plugin_option, data_of, exit_with
from sweep.grid_files import declarations, read_changes
from sweep.sources import below, read

__all__: list[str] = []


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sweep.describe", description=__doc__)
    add_data_options(parser)
    add_plugin_option(parser)
    parser.add_argument(
        "--set", action="append", default=[], metavar="FIELD=V", help="such as stages=5"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args()
    changes = read_changes(args.set)
    if several := [name for name, values in changes.items() if len(values) > 1]:
        raise InputError(f"--set {several[0]}: describe takes one value")
    given = {name: values[0] for name, values in changes.items()}
    kind = settings_type(declarations(args.plugin, Path()))
    settings = kind.parse(given)
    data = read(below(data_of(args), settings.dataset), settings)
    given.setdefault("benchmark", "nodes" if isinstance(data, Stream) else "phishing")
    benchmark = benchmark_for(data, given["benchmark"])
    summary = _summary(data, benchmark, kind.parse(benchmark.defaults() | given))
    text = _stream_text if isinstance(benchmark, NodeBenchmark) else _text
    print(json.dumps(summary) if args.json else text(summary))
    return 0


def _summary(data: Network | Stream, benchmark: Benchmark, settings: Settings) -> dict[str, Any]:
    if isinstance(benchmark, PhishingBenchmark):
        try:
            summary = summarise(benchmark, settings)
        except InputError as error:
            raise InputError(" ".join([f"{error}.", *reading_notes(benchmark.network)])) from None
    else:
        line = benchmark.timeline(settings)
        summary = {"synthetic": data.synthetic, "nodes": len(line.names)}
        summary |= {"classes": list(benchmark.classes)} | summarise_stream(line)
    try:
        notes = benchmark.notes(settings, "reappearing")
        if isinstance(benchmark, PhishingBenchmark):
            notes += scarce_normals(benchmark.stages(settings), settings)
        return summary | {"notes": notes}
    except InputError as error:  # the stages are what the user needs to see in order to mend it
        known = reading_notes(data) if isinstance(data, Network) else []
        return summary | {"notes": [f"A sweep would be refused: {error}.", *known]}


def _stream_text(summary: dict[str, Any]) -> str:
    stages = {"stage": range(1, len(summary["stage_nodes"]) + 1)} | {
        name.removeprefix("stage_").replace("_", "\n"): counts
        for name, counts in summary.items()
        if name.startswith("stage_")
    }
    head = (
        "{nodes:,} nodes, {unlabelled:,} of them unlabelled, with {features:,} features and {0} "
        "classes. The split is {1}."
    ).format(
        len(summary["classes"]),
        "the data's own" if summary["own_split"] else "drawn for each seed",
        **summary,
    )
    table = tabulate(stages, headers="keys", intfmt=",")
    return "\n\n".join(["SYNTHETIC data. " * summary["synthetic"] + head, table, *summary["notes"]])


def _text(summary: dict[str, Any]) -> str:
    reappearing = summary["reappearing"]
    numbers = range(1, len(reappearing) + 1)
    epoch = datetime.fromtimestamp(0, UTC)
    stages = {
        "stage": numbers,
        "starts\n(UTC)": [_day(epoch, seconds) for seconds in summary["stage_start"]],
        "transactions": summary["stage_transactions"],
        "kept by\nedges=drop": summary["stage_transactions_without_inter_stage"],
        "active\naccounts": summary["stage_active_accounts"],
        "new\nphishing": [row[i] for i, row in enumerate(reappearing)],
        "new labelled\nnormal": summary["stage_new_labelled_normal"],
        "new possible\nnegatives": summary["stage_new_negatives"],
    }
    rows = [[j + 1, *[None] * j, *row[j:]] for j, row in enumerate(reappearing)]
    head = (
        "{transactions:,} transactions among {accounts:,} accounts, {positives:,} of them "
        "phishing. Weakly connected components: {components:,}. "
        "Labelled addresses with no transaction: {unmatched_labels:,}."
    )
    source = "SYNTHETIC data. "
    if not summary["synthetic"]:
        source = "Files read: {files_read:,}, with {rows_read:,} rows.\n".format(**summary)
    return "\n\n".join(
        [
            source + head.format(**summary),
            tabulate(stages, headers="keys", intfmt=","),
            "Phishing accounts that are new in one stage (down) and active in another (across):",
            tabulate(rows, headers=["", *map(str, numbers)]),
            *summary["notes"],
        ]
    )


def _day(epoch: datetime, seconds: float) -> str:
    try:
        return f"{epoch + timedelta(seconds=seconds):%Y-%m-%d}"
    except OverflowError:
        return f"{seconds:g}"


if __name__ == "__main__":
    exit_with(_main)
