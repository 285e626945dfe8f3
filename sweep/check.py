"""Check that plug-ins keep their side of the contract, on small data. It takes seconds."""

import argparse
from pathlib import Path

from cgl.errors import InputError
from sweep.cli import add_data_options, data_of, exit_with
from sweep.grid_files import declarations

__all__: list[str] = []


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sweep.check", description=__doc__)
    parser.add_argument("plugins", nargs="+", metavar="FILE|MODULE")
    add_data_options(parser)
    args = parser.parse_args()
    declared = declarations(args.plugins, Path())
    if args.data is None and any(each.kind == "reader" for each in declared):
        raise InputError("to check a reader, name some files for it with --data")
    from sweep.contract import verdicts  # imports the engines

    broken = 0
    for name, promise, fault in verdicts(declared, data_of(args)):
        print(
            f"{'FAILED' if fault else 'ok':6} {name}: {promise}" + f"\n       {fault}" * bool(fault)
        )
        broken += bool(fault)
    return 1 if broken else 0


if __name__ == "__main__":
    exit_with(_main)
