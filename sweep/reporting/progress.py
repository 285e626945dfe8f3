"""How far a stored sweep has come, as `python -m sweep.status` prints it."""

import math
from collections import Counter
from pathlib import Path
from statistics import fmean

from tabulate import tabulate
from tqdm import tqdm

from cgl.common.phrases import printable
from sweep.config.grid import Cell, Grid
from sweep.storage.heartbeat import Heartbeat
from sweep.storage.manifest import CellEntry, Manifest
from sweep.storage.parquet import trial_rows
from sweep.storage.trial import Row, method_of
from sweep.storage.validation import best_validation

_STATES = ("done", "pruned", "failed", "running", "left")
_FAILURES_SHOWN = 5


def _states(
    grid: Grid, cell: Cell, entry: CellEntry, rows: dict[str, Row], running: set[str]
) -> dict[str, str]:
    """The state of each of a cell's trials, by id. Those not planned yet get made-up ids."""
    states = {}
    pruned = {tried.trials[0] for tried in entry.search if tried.pruned_after}
    confirm = [*(entry.narrow.confirm if entry.narrow else []), *entry.confirm]
    for key in [*(key for tried in entry.search for key in tried.trials), *confirm]:
        stored = "pruned" if key in pruned else rows[key]["status"] if key in rows else "left"
        states[key] = "running" if key in running and stored != "done" else stored
    searched = len(entry.search) == grid.tries(cell)
    if searched and (entry.confirm or (states and not {"left", "running"} & set(states.values()))):
        return states  # its last trials are planned, or no setting worked
    unplanned = grid.trials(cell) - len(states) - len(pruned) * (grid.search_seeds - 1)
    # Cells that have shared all their trials so far will share the rest, and so these ids too.
    name = hash(tuple(states)) if states else cell.labels
    return states | {f"{name} {number}": "left" for number in range(unplanned)}


def _estimate(cells: list[dict[str, str]], rows: dict[str, Row], workers: int) -> float | None:
    """The seconds left, from the training time of each cell's stored trials, or else of all."""
    times = [[rows[k]["train_seconds"] for k, s in each.items() if s == "done"] for each in cells]
    if not (every := [seconds for each in times for seconds in each]):
        return None
    usual = [fmean(own or every) for own in times]
    left = {  # by trial, so that one which cells share counts once
        key: seconds
        for each, seconds in zip(cells, usual, strict=True)
        for key, state in each.items()
        if state == "left"
    }
    return sum(left.values()) / workers


def status_text(folder: Path) -> str:
    """The totals, a row for each cell, and the trials that are running or have failed."""
    manifest, live = Manifest.read(folder), Heartbeat.read(folder)
    grid, running = manifest.grid, {each.trial for each in live.trials} if live else set()
    rows = {row["trial"]: row for row in trial_rows(folder)}
    cells, lines = [], []
    for cell in grid.cells:
        entry = manifest.entry_of(cell)
        cells.append(_states(grid, cell, entry, rows, running))
        counts, best = Counter(cells[-1].values()), best_validation(entry, rows, grid.objective)
        score = "" if math.isnan(best) else f"{100 * best:.1f}"
        lines.append([printable(cell.name), *(counts[state] for state in _STATES), score])
    states = {key: state for each in cells for key, state in each.items()}
    totals = Counter(states.values())

    data = "SYNTHETIC data" if manifest.synthetic else manifest.data
    head = printable(f"Grid {manifest.grid_name} on {data}: ")
    head += ", ".join(f"{totals[state]:,} {state}" for state in _STATES) + "."
    workers = manifest.hardware.get("cluster_cpus") or manifest.hardware["cores"] or 1
    seconds = (live and live.seconds_left) or _estimate(cells, rows, workers)
    if not (live or totals["left"]):
        head += " It is finished."
    else:
        head += " It is running." if live else " It is not running; its command continues it."
        head += f" About {tqdm.format_interval(seconds)} to go." if seconds else ""
    headers = ["cell", *_STATES, f"best val {grid.objective}"]
    blocks = [head, tabulate(lines, headers, disable_numparse=True, stralign="right")]
    details = [
        f"Running: {each.name}, in stage {each.stage}, for {tqdm.format_interval(each.seconds)}"
        for each in (live.trials if live else [])
    ]
    failed = [rows[key] for key, state in states.items() if state == "failed"][:_FAILURES_SHOWN]
    details += ["Failed: {0}, seed {seed}: {error}".format(method_of(row), **row) for row in failed]
    return "\n\n".join(filter(None, [*blocks, "\n".join(map(printable, details))]))
