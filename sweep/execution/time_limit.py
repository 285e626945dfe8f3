"""End within a time limit, with a whole table in which every cell had the same effort.

The sweep first makes the smallest whole table: one setting and one seed in each cell. That gives
each cell's pace. It then runs the largest effort that should fit into the time left, and does so
again while there is time. If the limit cuts an effort short, the last whole table stands. Every
trial stays stored, and a larger effort tries the same settings, so little of the work is lost.
"""

import math
import statistics
import time
from collections.abc import Callable

from sweep.config.durations import seconds_of
from sweep.config.grid import USUAL_SEEDS, Effort, Grid
from sweep.search.cell_run import CellRun
from sweep.search.cost import cost
from sweep.search.schedule import Schedule

# Round figures, on the safe side, for what follows the last trial: ending Ray, and the report.
_END_SECONDS, _CELL_SECONDS, _TRIAL_SECONDS = 12, 0.4, 0.06
_FILL = 0.8  # an effort is chosen to fill this share of the time left, since estimates are rough


class OutOfTimeError(Exception):
    """The time limit has come."""


class Deadline:
    """The moment by which the command must have ended, on the clock `time.monotonic`."""

    def __init__(self, limit: str, start: float) -> None:
        self.limit, self._end = limit, start + seconds_of(limit)

    @property
    def has_passed(self) -> bool:
        """Whether that moment has come."""
        return time.monotonic() >= self._end

    def seconds_left(self, schedule: Schedule) -> float:
        """The time left for trials, if the report of this schedule is to be ready in time."""
        report = _CELL_SECONDS * len(schedule.runs) + _TRIAL_SECONDS * len(schedule.used)
        return self._end - time.monotonic() - _END_SECONDS - report

    def check(self, schedule: Schedule) -> None:
        """Raise `OutOfTimeError` if no time is left."""
        if self.seconds_left(schedule) <= 0:
            raise OutOfTimeError


def efforts(grid: Grid) -> list[Grid]:
    """Ever larger parts of the grid, and last the grid itself.

    Up to three seeds come first, since a table needs them for its tests. Then come more settings,
    the race, the other seeds, and last what `--widen` has added.
    """
    narrow = grid.before_widening()
    most = max(1, *map(narrow.tries, narrow.cells))
    few, races = min(grid.seeds, USUAL_SEEDS), grid.races and most > 1
    steps = [(1, False, seeds) for seeds in range(1, few + 1)]
    steps += [(math.ceil(most * share), False, few) for share in (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)]
    more = (math.ceil(grid.seeds * share) for share in (0, 1 / 4, 1 / 2, 1))
    steps += [(most, races, max(seeds, few)) for seeds in more]
    parts = [
        grid.changed(effort=Effort(settings=settings, racing=racing, seeds=seeds))
        for settings, racing, seeds in dict.fromkeys(steps)
    ]
    return [*(parts if grid.narrow else parts[:-1]), grid]


def largest_in_time(
    grid: Grid,
    deadline: Deadline,
    plan: Callable[[Grid], Schedule],
    run: Callable[[Schedule], Schedule],
) -> Grid:
    """Run as much of the grid as there is time for.

    Returns the largest effort that is finished, or the smallest if none is.

    Args:
        grid: The whole grid.
        deadline: When the command must end.
        plan: Gives what is left to do of a grid.
        run: Does that, or raises `OutOfTimeError`.
    """
    ladder = efforts(grid)
    top = len(ladder) - 1
    done = next((step for step in range(top, -1, -1) if plan(ladder[step]).finished), -1)
    step = done + 1
    while done < top:
        schedule = plan(ladder[step])
        start, stored = time.monotonic(), set(schedule.used)
        try:
            deadline.check(schedule)
            run(schedule)
        except OutOfTimeError:
            # A leap that fell short may have finished a smaller effort on its way.
            passed = (each for each in range(step - 1, done, -1) if plan(ladder[each]).finished)
            return ladder[next(passed, max(done, 0))]
        if not schedule.finished:  # every cell fails
            return ladder[step]
        done, pace = step, _Pace(schedule, stored, time.monotonic() - start)
        room = _FILL * deadline.seconds_left(schedule)
        step += 1
        while step < top and pace.seconds(plan(ladder[step + 1])) <= room:
            step += 1
    return grid


class _Pace:
    """Each cell's seconds for a unit of cost, from a finished effort.

    Its trials other than the `stored` ones took `seconds` on the clock.
    """

    def __init__(self, after: Schedule, stored: set[str], seconds: float) -> None:
        rows = {key: row for key, row in after.rows.items() if row["status"] == "done"}
        self._rates: dict[str, float] = {}
        for run in after.runs:
            if own := [rows[key]["train_seconds"] for key in run.entry.confirm if key in rows]:
                winner = run.planned_settings(run.entry.chosen or {})
                self._rates[run.name] = statistics.fmean(own) / cost(winner)
        self._usual = statistics.median(self._rates.values() or [0])
        new = after.used.keys() - stored
        trained = sum(after.used[key].get("train_seconds") or 0 for key in new)
        #: The clock's seconds for one of training: with the workers' number, and all overheads.
        self._clock = seconds / trained if trained else 0

    def seconds(self, schedule: Schedule) -> float:
        """How long what is left of it should take."""
        return self._clock * sum(map(self._training, schedule.unfinished))

    def _training(self, run: CellRun) -> float:
        return self._rates.get(run.name, self._usual) * run.cost_left
