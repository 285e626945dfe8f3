"""Show what became of each row of the data, and how they fall into stages."""

import argparse
import json
from pathlib import Path

from cgl.common.errors import InputError
from sweep.cli import add_data_options, add_plugin_option, as_called, data_of, exit_with

__all__: list[str] = []


def _main() -> int:
    parser = argparse.ArgumentParser(prog=as_called("describe"), description=__doc__)
    add_data_options(parser)
    add_plugin_option(parser)
    parser.add_argument(
        "--set", action="append", default=[], metavar="FIELD=V", help="such as stages=5"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args()
    from cgl import benchmarks  # these import pandas, which --help can do without
    from cgl.io.row_counts import counts_text
    from cgl.settings import schema_of
    from sweep.config.grid_files import declarations, read_changes
    from sweep.config.sources import below, read

    changes = read_changes(args.set)
    if several := [name for name, values in changes.items() if len(values) > 1]:
        raise InputError(f"--set {several[0]}: describe takes one value")
    given = {name: values[0] for name, values in changes.items()}
    schema = schema_of(declarations(args.plugin, Path()))
    request = below(data_of(args), schema.parse(given).benchmark.dataset)
    # A table that has no known column of amounts is still a log, once the user names one.
    is_open = "reader" not in given and "value" not in request.columns
    for name, each in benchmarks.known().items():
        if is_open and each.claims(request):
            given.setdefault("benchmark", name)
    data = read(request, schema.parse(given))
    if "benchmark" not in given:
        given["benchmark"] = next(n for n, each in benchmarks.known().items() if each.suits(data))
    benchmark = schema.parse(given).benchmark.code(data)
    summary = benchmark.summary(schema.parse(benchmark.defaults() | given).benchmark.fields)
    inputs = getattr(data, "inputs", ())  # a plug-in's benchmark may have data of its own kind
    if args.json:
        print(json.dumps(summary | {"inputs": [each.summary() for each in inputs]}))
    else:
        print(benchmark.summary_text(summary) + (f"\n\n{counts_text(inputs)}" if inputs else ""))
    return 0


if __name__ == "__main__":
    exit_with(_main)
