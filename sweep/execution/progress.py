"""One progress bar, with the time left and the trials that are slow."""

import math
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tqdm import tqdm

from sweep.execution.first_table import first_table, is_due
from sweep.search.cell_run import CellRun
from sweep.search.cost import cost
from sweep.search.schedule import Schedule
from sweep.storage.trial import Row, Trial, signed
from sweep.storage.validation import best_validation

_SLOW_SECONDS, _SLOW_FACTOR = 60, 5  # a slow trial has run this long, and this many times the usual


class Running(NamedTuple):
    """A trial that has a slot."""

    trial: Trial
    seconds: float
    stage: int


def say(message: str) -> None:
    """Print a line above the progress bar, if there is one."""
    tqdm.write(message, file=sys.stderr)


def status(schedule: Schedule) -> str:
    """One line on the size of the job."""
    stored, racing = len(schedule.used), any(run.may_race for run in schedule.unfinished)
    return (
        f"{len(schedule.runs)} cells, {'up to ' * racing}{stored + schedule.left} trials: "
        f"{stored} stored, {schedule.left} to run"
    )


class Progress:
    """The progress bar. Trials differ a hundredfold in length, so each cell has its own pace."""

    def __init__(self, schedule: Schedule, objective: str, synthetic: bool = False) -> None:
        self._schedule, self._objective, self._synthetic = schedule, objective, synthetic
        self._has_shown_table = False
        self._best: dict[CellRun, float] = {}  # each cell's best mean over seeds
        self._note_scores(schedule.runs)
        self._rates: dict[CellRun, list[float]] = defaultdict(list)  # seconds for each unit of cost
        self._slow = ""
        self._work, self._start, self._shown = 0.0, 0.0, time.monotonic()
        self._interval = 0.5 if sys.stderr.isatty() else 30  # a log needs fewer lines
        self._watched = self._shown
        self._bar = tqdm(
            total=len(schedule.used) + schedule.left,
            initial=len(schedule.used),
            bar_format="{percentage:3.0f}%|{bar}| {n}/{total} trials, {elapsed} gone{postfix}",
            dynamic_ncols=sys.stderr.isatty(),  # a log's lines are not cut short
        )

    def update(self, served: list[CellRun], trial: Trial, seconds: float, row: Row) -> None:
        """Count a trial that took `seconds` for the cells that it served."""
        now = time.monotonic()
        if not self._work:  # starting the workers is no part of the pace
            self._start = now - seconds
        self._work += seconds
        if row["status"] == "done":  # any other says nothing of the pace
            for run in served:
                self._rates[run].append(seconds / cost(trial.settings))
        self._note_scores(served)
        if not self._has_shown_table and is_due(self._schedule, self._best):
            self._has_shown_table = True
            say(first_table(self._schedule, self._best, self._objective, self._synthetic))
        if self._schedule.finished:
            self._slow = ""
        if now - self._shown >= self._interval or self._schedule.finished:
            self._show(now)

    def watch(self, running: Iterable[Running]) -> None:
        """Name the slow ones among these trials, each of which has run for so many seconds."""
        if (now := time.monotonic()) - self._watched < 1:
            return
        self._watched, self._slow = now, ""
        if long := [(trial, seconds) for trial, seconds, _ in running if seconds >= _SLOW_SECONDS]:
            rates = {run.name: rate for run, rate in self._usual_rates().items()}
            slow = [
                (seconds, trial.name)
                for trial, seconds in long
                if seconds >= _SLOW_FACTOR * rates.get(trial.cell, 0) * cost(trial.settings)
            ]
            if slow:
                seconds, name = max(slow)
                self._slow = f"slow: {name} ({tqdm.format_interval(seconds)})"
                if len(slow) > 1:
                    self._slow += f" and {len(slow) - 1} more"
        if now - self._shown >= self._interval:
            self._show(now)

    def seconds_left(self) -> float | None:
        """The time left at the pace so far, or None until a trial has finished."""
        if not self._rates:
            return None
        return self._work_left() * (time.monotonic() - self._start) / max(self._work, 1e-9)

    def close(self) -> None:
        """End the bar's line."""
        self._bar.close()

    def _show(self, now: float) -> None:
        self._shown = now
        rows = self._schedule.used.values()
        self._bar.n, self._bar.total = len(rows), len(rows) + self._schedule.left
        parts = []
        for state in ("failed", "pruned"):
            if count := sum(row["status"] == state for row in rows):
                parts.append(f"{count} {state}")
        if self._slow:  # the time left is unknown then, and a terminal has room for one of the two
            parts.append(self._slow)
        elif (left := self.seconds_left()) is not None:
            parts.insert(0, f"about {tqdm.format_interval(left)} left")
        self._bar.set_postfix_str(", ".join(filter(None, [*parts, self._best_score()])))

    def _note_scores(self, runs: Iterable[CellRun]) -> None:
        for run in runs:
            best = best_validation(run.entry, self._schedule.rows, self._objective)
            if not math.isnan(best):
                self._best[run] = best

    def _best_score(self) -> str:
        if not self._best:
            return ""
        run = max(self._best, key=lambda each: signed(self._objective, self._best[each]))
        return f"best val {self._objective} {100 * self._best[run]:.1f} ({run.name})"

    def _usual_rates(self) -> dict[CellRun, float]:
        """Each cell's seconds for a unit of cost. It is empty until a trial has finished."""
        # A cell's first trial may have paid for compiling, which the lower median leaves out.
        rates = {run: statistics.median_low(each) for run, each in self._rates.items()}
        if not rates:
            return {}
        return dict.fromkeys(self._schedule.runs, statistics.median_low(rates.values())) | rates

    def _work_left(self) -> float:
        rates = self._usual_rates()
        return sum(rates[run] * run.cost_left for run in self._schedule.unfinished)
