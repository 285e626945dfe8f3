"""A first look at a sweep that is still running. It shows no test score."""

from collections.abc import Mapping

from tabulate import tabulate

from cgl.common.phrases import printable
from sweep.search.cell_run import CellRun
from sweep.search.schedule import Schedule

_SHARE, _LEAST_LEFT, _MOST_ROWS = 0.1, 10, 30


def is_due(schedule: Schedule, best: Mapping[CellRun, float]) -> bool:
    """It is due once a tenth is done and two cells have a score, unless the end is near."""
    done, left = len(schedule.used), schedule.left
    return len(best) > 1 and left >= _LEAST_LEFT and done >= _SHARE * (done + left)


def first_table(
    schedule: Schedule, best: Mapping[CellRun, float], objective: str, synthetic: bool
) -> str:
    """The `best` validation score of each cell that has one, in the grid's order."""
    done, scored = len(schedule.used), [run for run in schedule.runs if run in best]
    rows = [
        [printable(run.name), len(run.waiting) + run.unplanned, f"{100 * best[run]:.1f}"]
        for run in scored[:_MOST_ROWS]
    ]
    headers = ["cell", "trials left", f"best val {objective}"]
    title = f"PARTIAL, after {done:,} of {done + schedule.left:,} trials: "
    title += f"validation {objective} so far, in percent" + " [SYNTHETIC data]" * synthetic
    table = tabulate(rows, headers, disable_numparse=True, colalign=("left", "right", "right"))
    note = (
        f"It shows {len(rows)} of {len(schedule.runs)} cells, each at the best setting tried so "
        "far.\nThese are no test scores: compare methods by the final table."
    )
    return f"\n{title}\n{table}\n{note}\n"
