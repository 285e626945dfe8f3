"""Make the tables, figures and report of stored sweeps, finished or not."""

import argparse
from pathlib import Path

from cgl.common.errors import InputError, unknown
from sweep.cli import as_called, exit_with
from sweep.reporting.folder import check_folder
from sweep.reporting.options import Options

__all__: list[str] = []
_MOST_CRITERIA = 100


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=as_called("report"), description=__doc__)
    add, default = parser.add_argument, Options()

    def several(flag: str, metavar: str, text: str) -> None:
        add(flag, action="append", default=[], metavar=f"{metavar}[,{metavar}…]", help=text)

    add("folders", nargs="+", type=Path, metavar="DIR", help="a sweep's results folder")
    add("--out", type=Path, metavar="DIR", help="default: report/ in the (first) results folder")
    several("--rows", "AXIS", "the axes down; those named nowhere go down too, outermost")
    several("--columns", "AXIS", "the axes across (default: gnn)")
    add("--compare", metavar="AXIS", help="the axis that is ranked and tested (default: strategy)")
    several("--epsilon", "E", f"for convergence, as a fraction (default: {default.epsilons})")
    several("--k", "K", f"for convergence, in stages (default: {default.ks})")
    add(
        "--margin",
        type=float,
        metavar="M",
        help="for equivalence, as a fraction (default: 0.02, or a tenth of a score below 0.2)",
    )
    add("--tables", type=Path, metavar="FILE", help="[tables.NAME] and [figures], over the grid's")
    several("--sensitivity", "FIELD[:METRIC]", "draw a metric against an axis or a searched field")
    add(
        "--base-rate",
        type=float,
        default=default.base_rate,
        metavar="P",
        help="the share of phishing accounts to assume for the precision (default: %(default)s)",
    )
    add(
        "--verbose", action="store_true", help="print the further tables too, not just the main one"
    )
    return parser.parse_args()


def _items(arguments: list[str]) -> list[str]:
    return [item.strip() for argument in arguments for item in argument.split(",")]


def _axes(flag: str, arguments: list[str], folders: list[Path]) -> list[str]:
    if not arguments:
        return []
    from sweep.storage.manifest import Manifest

    grids = [Manifest.read(folder).grid for folder in folders]
    fields = [
        n
        for n in grids[0].settings_schema.grid_fields
        if all(n in g.settings_schema.grid_fields for g in grids)
    ]
    valid = [*fields, *["variant"] * all(grid.variants for grid in grids)]
    for name in (names := list(dict.fromkeys(_items(arguments)))):
        if name not in valid:
            raise InputError(f"{flag}: {unknown('axis', name, valid)}")
        if any(name in grid.search for grid in grids):
            raise InputError(f"{flag}: {name} was searched, so no cell has one value of it")
    return names


def _options(args: argparse.Namespace) -> Options:
    from sweep.config.presentation import load_presentation

    default = Options()
    try:
        epsilons = sorted(set(map(float, _items(args.epsilon)))) or default.epsilons
        if not all(0 <= each < 1 for each in epsilons):
            raise ValueError
    except ValueError:
        given = ",".join(args.epsilon)
        raise InputError(f"--epsilon {given}: expected fractions below 1, such as 0.02") from None
    if not all(each.isdecimal() and int(each) > 0 for each in _items(args.k)):
        raise InputError(f"--k {','.join(args.k)}: expected whole numbers from 1")
    ks = sorted(set(map(int, _items(args.k)))) or default.ks
    if len(epsilons) * len(ks) > _MOST_CRITERIA:
        raise InputError(f"--epsilon and --k make more than the limit of {_MOST_CRITERIA} pairs")
    if args.margin is not None and not 0 < args.margin < 1:
        raise InputError(
            f"--margin {args.margin:g}: expected a fraction, such as 0.02 for 2 points"
        )
    compare = _axes("--compare", [args.compare] if args.compare else [], args.folders)
    if len(compare) > 1:
        raise InputError("--compare takes one axis")
    rows = _axes("--rows", args.rows, args.folders)
    columns = _axes("--columns", args.columns, args.folders)
    if not 0 < args.base_rate < 1:
        raise InputError(f"--base-rate {args.base_rate:g}: expected a fraction, such as 0.001")
    tables, figures = load_presentation(args.tables) if args.tables else (None, None)
    return Options(
        *(rows, columns, next(iter(compare), None), epsilons, ks, args.margin),
        base_rate=args.base_rate,
        verbose=args.verbose,
        tables=tables or None,
        figures=figures,
        sensitivity=_items(args.sensitivity),
    )


def _main() -> int:
    args = _arguments()
    options = _options(args)
    if args.out:
        check_folder(args.out)
    from sweep.reporting.publish import publish  # Matplotlib can wait until the input is checked

    publish(args.folders, options, args.out)
    return 0


if __name__ == "__main__":
    exit_with(_main)
