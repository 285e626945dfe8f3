"""Check on small data that plug-ins keep their side of the contract, or that a GPU works."""

import argparse
from pathlib import Path

from cgl.common.errors import InputError
from sweep.cli import add_data_options, as_called, data_of, exit_with

__all__: list[str] = []


def _main() -> int:
    parser = argparse.ArgumentParser(prog=as_called("check"), description=__doc__)
    parser.add_argument("plugins", nargs="*", metavar="FILE|MODULE", help="the plug-ins to check")
    parser.add_argument(
        "--device",
        metavar="cuda[:N]",
        help="train every strategy, GNN and benchmark briefly there, and compare with the CPU",
    )
    add_data_options(parser)
    args = parser.parse_args()
    if not args.plugins and args.device is None:
        parser.error("name a plug-in, or a device with --device")
    from sweep.config.grid_files import declarations

    declared = declarations(args.plugins, Path())
    if args.data is None and any(each.kind == "reader" for each in declared):
        raise InputError("to check a reader, name some files for it with --data")
    from sweep.checks.device_check import cases, fault_of
    from sweep.checks.plugin_checks import verdicts  # imports the engines
    from sweep.execution.devices import require

    if args.device is not None:
        require(args.device)
    failed = [
        _report(f"{name}: {promise}", fault)
        for name, promise, fault in verdicts(declared, data_of(args))
    ]
    if args.device is not None:
        differ = [_report(case.name, fault_of(case, args.device)) for case in cases(declared)]
        print(
            f"{differ.count(False)} of {len(differ)} sequences on {args.device} agree with the "
            "CPU, on SYNTHETIC data"
        )
        failed += differ
    return 1 if any(failed) else 0


def _report(subject: str, fault: str) -> bool:
    """Print the verdict, and return whether it is a failure."""
    print(f"FAILED {subject}\n       {fault}" if fault else f"ok     {subject}", flush=True)
    return bool(fault)


if __name__ == "__main__":
    exit_with(_main)
