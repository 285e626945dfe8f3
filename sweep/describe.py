"""Show how a network falls into stages."""

import argparse
import json
from datetime import UTC, datetime, timedelta
from typing import Any

from tabulate import tabulate

from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.benchmarks.summary import summarise
from cgl.data.files import load_network
from cgl.errors import InputError
from cgl.settings import Settings
from sweep.cli import add_data_options, exit_with
from sweep.grid_files import read_changes

__all__: list[str] = []


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sweep.describe", description=__doc__)
    add_data_options(parser)
    parser.add_argument(
        "--set", action="append", default=[], metavar="FIELD=V", help="such as stages=5"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args()
    changes = read_changes(args.set)
    if several := [name for name, values in changes.items() if len(values) > 1]:
        raise InputError(f"--set {several[0]}: describe takes one value")
    settings = Settings.parse({name: values[0] for name, values in changes.items()})
    benchmark = PhishingBenchmark(load_network(args.data, args.labels))
    summary = summarise(benchmark, settings)
    try:
        summary["notes"] = benchmark.select(settings, "reappearing", seed=0).notes
    except InputError as error:  # the stages are what the user needs to see in order to mend it
        summary["notes"] = [f"A sweep would be refused: {error}."]
    print(json.dumps(summary) if args.json else _text(summary))
    return 0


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
    return "\n\n".join(
        [
            "SYNTHETIC data. " * summary["synthetic"] + head.format(**summary),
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
