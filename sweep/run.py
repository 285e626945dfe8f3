"""Run a grid, and print its tables. Running the same command again continues it."""

import argparse
import sys
from pathlib import Path

from cgl.errors import InputError
from sweep.cli import add_data_options, data_of, exit_with
from sweep.grid_files import built_in, load_grid, read_changes
from sweep.reporting.view import Options
from sweep.sources import open_sources
from sweep.study import Machines, Study, local_gpus, status

__all__: list[str] = []
_FAILURES_SHOWN = 5


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m sweep.run", description=__doc__)
    add = parser.add_argument
    add(
        "--grid", required=True, metavar="NAME|FILE", help=f"{', '.join(built_in())} or a TOML file"
    )
    add_data_options(parser)
    add("--out", type=Path, metavar="DIR", help="default: results/runs/GRID-DATA")
    add("--seeds", metavar="N", help="how many seeds the tables are over")
    add(
        "--set",
        action="append",
        default=[],
        metavar="FIELD=V1[,V2…]",
        help="one value fixes a field; several make it an axis, or are its choices if searched",
    )
    add(
        "--address",
        metavar="RAY_ADDRESS",
        help="join this Ray cluster (default: start a local one)",
    )
    add("--gpus-per-trial", type=float, metavar="X", help="default: 1 where GPUs exist, else 0")
    add("--workers", type=int, metavar="N", help="trials at a time (default: one per CPU core)")
    add("--dry-run", action="store_true", help="check the input and count the trials; run nothing")
    args = parser.parse_args()
    if args.workers is not None and args.workers < 1:
        raise InputError("--workers must be 1 or more")
    gpus = args.gpus_per_trial
    if gpus is not None and not (gpus == 0 or 1e-4 <= gpus <= 1):
        raise InputError(
            "--gpus-per-trial must be 0, 1 or a share between: a trial uses one device"
        )
    return args


def _main() -> int:
    args = _arguments()
    seeds = [] if args.seeds is None else [f"seeds={args.seeds}"]
    grid = load_grid(args.grid, read_changes(args.set + seeds))
    name = Path(args.grid).stem
    study = Study(name, grid, open_sources(grid, data_of(args)), args.out)
    machines = Machines(args.address, args.gpus_per_trial, args.workers)
    data = "SYNTHETIC data" if study.manifest.synthetic else study.manifest.data
    print(f"Grid {name} on {data}, in {study.out}", file=sys.stderr)
    for note in study.manifest.notes:
        print(f"Note: {note}", file=sys.stderr)
    if args.dry_run:
        gpus = (args.gpus_per_trial or 0) if args.address else machines.gpus(local_gpus())
        print(status(study.schedule(gpus)))
        return 0

    rows = study.run(machines)
    from sweep.reporting.publish import publish  # Matplotlib can wait until there are results

    publish([study.out], Options())
    failed = [row for row in rows if row["status"] != "done"]
    if failed:
        print(f"{len(failed)} of {len(rows)} trials failed (see trials.parquet):", file=sys.stderr)
    for row in failed[:_FAILURES_SHOWN]:
        place = row["dataset" if grid.benchmark == "nodes" else "edges"]
        print(
            "  {strategy}, {gnn}, {0}, seed {seed}: {error}".format(place, **row), file=sys.stderr
        )
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(_main)
