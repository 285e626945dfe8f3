"""Retrain the setting that a sweep chose, and rank unlabelled accounts or nodes, or new links."""

import argparse
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from cgl.common.errors import InputError
from sweep.cli import add_data_options, add_plugin_option, as_called, data_of, exit_with

__all__: list[str] = []
_OPTIONS = (
    *("seeds", "of_class", "labelled_too", "accounts", "since", "before"),
    *("share", "stage_starts", "save", "resume", "top", "explain", "device"),
)


class _Callable(ModuleType):
    """Importing this module puts it in the place of the function `sweep.predict`."""

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        from sweep.prediction import predict

        return predict(*arguments, **named)


def _main() -> int:
    parser = argparse.ArgumentParser(prog=as_called("predict"), description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a sweep's results folder")
    add("--cell", default="", metavar="AXIS=V,…", help="such as strategy=kar,gnn=gin")
    add("--out", type=Path, required=True, metavar="FILE", help="a new CSV file")
    add("--seeds", type=int, metavar="N", help="default: as many as the sweep has")
    add("--class", dest="of_class", metavar="NAME", help="the class to rank by")
    add("--labelled-too", action="store_true", help="also rank those that have a label")
    add("--accounts", type=Path, metavar="FILE", help="rank these alone, one on each line")
    add("--since", metavar="DATE", help="rank accounts that first transact then or later")
    add("--before", metavar="DATE", help="rank accounts that first transact before then")
    add("--share", type=float, metavar="S", help="of phishing among the unlabelled accounts")
    add("--stage-starts", default="", metavar="DATE,…", help="default: as the setting cuts them")
    add("--save", type=Path, metavar="FILE", help="a new file for the trained models")
    add("--resume", type=Path, metavar="FILE", help="go on from the models that --save wrote")
    add("--top", type=int, metavar="K", help="of links: the new neighbours of a node (default: 10)")
    add("--explain", type=int, metavar="N", help="give reasons for the first N (default: 100)")
    add("--device", default="cpu", metavar="NAME", help="such as cuda (default: cpu)")
    add_data_options(parser)
    add_plugin_option(parser)
    args = parser.parse_args()
    if args.save and args.save.resolve() == args.out.resolve():
        raise InputError(f"--save and --out both name {args.out}")
    from cgl.common.writing import new_file, write_new_file
    from sweep.prediction import predict
    from sweep.reporting.formats.sheets import write_csv

    new_file(args.out, "--out")
    options = {name: getattr(args, name) for name in _OPTIONS}
    table = predict(args.folder, args.cell, data_of(args), plugins=args.plugin, **options)
    write_new_file(args.out, lambda file: write_csv(table, file))
    print(f"The ranking: {args.out}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    exit_with(_main)
sys.modules[__name__].__class__ = _Callable
