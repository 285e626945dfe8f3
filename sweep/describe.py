"""Show how a network or a node stream falls into stages."""

import argparse
import json
from pathlib import Path
from typing import Any

from cgl.benchmarks.cautions import reading_notes, scarce_normals
from cgl.benchmarks.choice import Benchmark, benchmark_for
from cgl.benchmarks.node_summary import stream_text, summarise_labels, summarise_stream
from cgl.benchmarks.nodes import NodeBenchmark
from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.benchmarks.summary import network_text, summarise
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
    text = stream_text if isinstance(benchmark, NodeBenchmark) else network_text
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
        words = data.no_label_words if isinstance(data, Stream) else {}
        summary |= summarise_labels(line, benchmark.classes, words) | summarise_stream(line)
    try:
        notes = benchmark.notes(settings, "reappearing")
        if isinstance(benchmark, PhishingBenchmark):
            notes += scarce_normals(benchmark.stages(settings), settings)
        return summary | {"notes": notes}
    except InputError as error:  # the stages are what the user needs to see in order to mend it
        known = reading_notes(data) if isinstance(data, Network) else list(line.notes)
        return summary | {"notes": [f"A sweep would be refused: {error}.", *known]}


if __name__ == "__main__":
    exit_with(_main)
