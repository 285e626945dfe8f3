"""The counts that describe a network's stages."""

from typing import Any

import numpy as np

from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.benchmarks.selection import candidates
from cgl.data.network import NORMAL, Network
from cgl.settings import BenchmarkSettings


def summarise(benchmark: PhishingBenchmark, settings: BenchmarkSettings) -> dict[str, Any]:
    """Plain numbers about the chosen component and its stages, as `describe --json` prints."""
    stages = benchmark.stages(settings)
    network = stages.network
    kept = np.append(0, np.cumsum(stages.survives_drop(settings.drop_old_to_old)))

    def new(mask: np.ndarray) -> list[int]:
        return np.bincount(stages.origin[mask], minlength=stages.count).tolist()

    return {
        "synthetic": network.synthetic,
        **network.counts(),
        "self_transfers": int((network.sender == network.receiver).sum()),
        "components": int(network.components.max()) + 1,
        "largest_component": benchmark.largest_component.counts(),
        "unmatched_labels": network.unmatched_labels,
        **reading_of(network),
        "stage_start": [int(t) if t.is_integer() else t for t in stages.start.tolist()],
        "stage_transactions": np.diff(stages.bounds).tolist(),
        "stage_transactions_without_inter_stage": np.diff(kept[stages.bounds]).tolist(),
        "stage_active_accounts": [len(stages.active(i)) for i in range(stages.count)],
        "stage_new_labelled_normal": new(network.label == NORMAL),
        "stage_new_negatives": new(candidates(stages, settings)[0]),
        "reappearing": stages.reappearing().tolist(),
    }


def reading_of(network: Network) -> dict[str, Any]:
    """What was read and dropped."""
    reading = network.reading
    return {"files_read": reading.files, "rows_read": reading.rows, "dropped": reading.dropped}
