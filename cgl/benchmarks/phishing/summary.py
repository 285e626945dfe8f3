"""The counts that describe a network's stages."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from tabulate import tabulate

from cgl.benchmarks.phishing.fields import PhishingFields
from cgl.benchmarks.phishing.selection import candidates
from cgl.io.transactions.network import NORMAL


def summarise(benchmark: Any, settings: PhishingFields) -> dict[str, Any]:
    """Plain numbers about the chosen component and its stages, as `describe --json` prints."""
    stages = benchmark.stages(settings)
    network, reading = stages.network, stages.network.reading
    kept = np.append(0, np.cumsum(stages.survives_drop(settings.drop_old_to_old)))

    return {
        "synthetic": network.synthetic,
        **network.counts(),
        "self_transfers": int((network.sender == network.receiver).sum()),
        "components": int(network.components.max()) + 1,
        "largest_component": benchmark.stage_cache.largest_component.counts(),
        "unmatched_labels": network.unmatched_labels,
        "files_read": reading.files,
        "rows_read": reading.rows,
        "dropped": reading.dropped,
        "total_value": float(network.amount.sum()),
        "value_unit": reading.value_unit,
        "stage_start": [int(t) if t.is_integer() else t for t in stages.start.tolist()],
        "stage_transactions": np.diff(stages.bounds).tolist(),
        "stage_transactions_without_inter_stage": np.diff(kept[stages.bounds]).tolist(),
        "stage_active_accounts": list(map(len, stages.active)),
        "stage_new_labelled_normal": stages.new_by_stage(network.label == NORMAL).tolist(),
        "stage_new_negatives": stages.new_by_stage(candidates(stages, settings)[0]).tolist(),
        "reappearing": stages.reappearing().tolist(),
    }


def network_text(summary: dict[str, Any]) -> str:
    """Format the summary for a terminal."""
    reappearing = summary["reappearing"]
    numbers = range(1, len(reappearing) + 1)
    stages = {
        "stage": numbers,
        "starts\n(UTC)": [_day(seconds) for seconds in summary["stage_start"]],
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
        "phishing. Total value: {total_value:,.15g} {value_unit}. "
        "Weakly connected components: {components:,}. "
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


def _day(seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds):%Y-%m-%d}"
    except OverflowError:
        return f"{seconds:g}"
