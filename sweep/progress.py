"""One progress bar, with the time left."""

import statistics
import sys
import time
from collections import defaultdict

from tqdm import tqdm

from sweep.cell_run import CellRun
from sweep.cost import cost
from sweep.schedule import Schedule
from sweep.trial import Trial


class Progress:
    """Trials differ a hundredfold in length, so each cell has its own pace."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._rates: dict[CellRun, list[float]] = defaultdict(list)  # seconds for each unit of cost
        self._work, self._start, self._shown = 0.0, 0.0, time.monotonic()
        self._interval = 0.5 if sys.stderr.isatty() else 30  # a log needs fewer lines
        self._bar = tqdm(
            total=len(schedule.used) + schedule.left,
            initial=len(schedule.used),
            bar_format="{percentage:3.0f}%|{bar}| {n}/{total} trials, {elapsed} gone{postfix}",
            dynamic_ncols=True,
        )

    def update(self, served: list[CellRun], trial: Trial, seconds: float) -> None:
        """Count a trial that took `seconds` for the cells that it served."""
        now = time.monotonic()
        if not self._work:  # starting the workers is no part of the pace
            self._start = now - seconds
        self._work += seconds
        for run in served:
            self._rates[run].append(seconds / cost(trial.settings))
        if now - self._shown >= self._interval or self._schedule.finished:
            self._shown = now
            rows = self._schedule.used.values()
            self._bar.n, self._bar.total = len(rows), len(rows) + self._schedule.left
            left = self._work_left() * (now - self._start) / max(self._work, 1e-9)
            failed = sum(row["status"] != "done" for row in rows)
            text = f"about {tqdm.format_interval(left)} left"
            self._bar.set_postfix_str(text + f", {failed} failed" * bool(failed))

    def close(self) -> None:
        """End the bar's line."""
        self._bar.close()

    def _work_left(self) -> float:
        # A cell's first trial may have paid for compiling, which the lower median leaves out.
        rates = {run: statistics.median_low(each) for run, each in self._rates.items()}
        usual = statistics.median_low(rates.values())
        return sum(
            rates.get(run, usual)
            * (sum(job.cost for job in run.waiting.values()) + run.unplanned * run.usual_cost)
            for run in self._schedule.runs
        )
