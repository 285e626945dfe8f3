"""Run a grid, and print its tables. Running the same command again continues it."""

import argparse
import os
import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from search_spaces import built_in
from sweep.cli import add_data_options, add_plugin_option, as_called, data_of, exit_with
from sweep.config.machines import Machines
from sweep.execution.memory import long_lived

if TYPE_CHECKING:
    from sweep.execution.runner import Runner

__all__: list[str] = []
_FAILURES_SHOWN = 5


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=as_called("run"), description=__doc__)
    add = parser.add_argument
    add(
        "--grid",
        required=True,
        metavar="NAME|FILE|DIR",
        help=f"{', '.join(built_in())}, a TOML file, or a results folder to continue as it began",
    )
    add_data_options(parser)
    add("--out", type=Path, metavar="DIR", help="default: results/runs/GRID-DATA")
    add("--seeds", metavar="N", help="how many seeds the tables are over")
    add(
        "--set",
        action="append",
        default=[],
        metavar="FIELD=V1[,V2…]",
        help="one value fixes a field; several make it an axis, or are its choices if searched; "
        "LOW..HIGH searches that range",
    )
    add(
        "--widen",
        action="store_true",
        help="go on with wider ranges where a winner lies at an edge or a search is flat",
    )
    add(
        "--time-limit",
        metavar="TIME",
        help="such as 90s, 20m or 1h30m: end by then, with a whole table from less effort",
    )
    add_plugin_option(parser)
    add(
        "--address",
        metavar="RAY_ADDRESS",
        help="join this Ray cluster (default: start a local one)",
    )
    add(
        "--gpus-per-trial",
        type=float,
        metavar="X",
        help="train on GPUs, with this share of one for each trial; 0 uses none "
        "(default: only the trials that need torch get a GPU)",
    )
    add("--workers", type=int, metavar="N", help="trials at a time (default: one per CPU core)")
    add(
        "--cpus-per-trial",
        type=int,
        default=1,
        metavar="N",
        help="cores for each trial, which pays for a few trials on a large graph (default: 1)",
    )
    add("--gpus-only", action="store_true", help="train on GPUs all that they can run")
    add(
        "--wait-for-nodes",
        type=float,
        default=0,
        metavar="SECONDS",
        help="for a cluster that has no usable node yet (default: 30 s, and while Ray's autoscaler "
        "starts one)",
    )
    add(
        "--trial-timeout",
        type=float,
        metavar="SECONDS",
        help="stop a trial that runs longer, and store it as failed (default: no limit)",
    )
    add(
        "--track",
        action="append",
        default=[],
        metavar="KIND[=PLACE]",
        help="log each stage to tensorboard[=DIR], mlflow[=URI] or wandb[=PROJECT]",
    )
    add(
        "--verbose", action="store_true", help="print the further tables too, not just the main one"
    )
    add("--dry-run", action="store_true", help="check the input, estimate the cost; store nothing")
    return parser.parse_args()


def _dry_run(runner: "Runner", machines: Machines) -> None:
    from tqdm import tqdm

    from sweep.execution.progress import status

    print(status(schedule := runner.schedule()), flush=True)
    if not schedule.finished:
        from sweep.execution.dry_run import cost_table, estimate  # imports the engines

        workers = machines.workers or (os.cpu_count() or 1) // machines.cpus_per_trial or 1
        seconds, gigabytes, by_method = estimate(schedule, runner.sources, workers)
        print(cost_table(by_method))
        print(
            f"About {tqdm.format_interval(seconds)} and {gigabytes:.1f} GB, "
            f"with {workers} at a time on cores like this machine's"
        )


def _main() -> int:
    start, args = time.monotonic(), _arguments()
    machines = Machines(
        args.address,
        args.gpus_per_trial,
        args.workers,
        args.gpus_only,
        args.wait_for_nodes,
        args.trial_timeout,
        args.cpus_per_trial,
    )
    # These take a second or more, so they wait until the options are known to be right.
    with long_lived():
        from sweep.config.grid_files import read_changes
        from sweep.config.sources import open_sources
        from sweep.execution.continuing import open_grid
        from sweep.execution.runner import Runner
        from sweep.execution.time_limit import Deadline
        from sweep.execution.trackers import trackers_of
        from sweep.storage.trial import method_of

    deadline = None if args.time_limit is None else Deadline(args.time_limit, start)
    trackers = trackers_of(args.track)
    seeds = [] if args.seeds is None else [f"seeds={args.seeds}"]
    name, grid, folder = open_grid(args.grid, read_changes(args.set + seeds), args.plugin)
    runner = Runner(name, grid, open_sources(grid, data_of(args)), args.out or folder)
    runner.introduce()
    if args.dry_run:
        _dry_run(runner, machines)
        return 0

    command = f"{as_called('run')} {shlex.join(sys.argv[1:])}"
    schedule = runner.run(machines, trackers, command, deadline, args.widen)
    if schedule.finished:
        with long_lived():  # Matplotlib can wait until there are results
            from sweep.reporting.options import Options
            from sweep.reporting.publish import publish

        publish([runner.out], Options(verbose=args.verbose))
    else:
        print("Stopped early, since every cell fails.", file=sys.stderr)
    rows = schedule.used.values()
    failed = [row for row in rows if row["status"] == "failed"]
    if failed:
        print(f"{len(failed)} of {len(rows)} trials failed (see trials.parquet):", file=sys.stderr)
    for row in failed[:_FAILURES_SHOWN]:
        place = row[grid.words.labelled[0]]
        print(f"  {method_of(row)}, {place}, seed {row['seed']}: {row['error']}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(_main)
