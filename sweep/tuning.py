"""Run a schedule as one Ray Tune experiment."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ray import tune

from cgl.plugins.registry import bundle_of
from sweep.capacity import Capacity
from sweep.ledger import Ledger
from sweep.machines import Machines, Slots
from sweep.schedule import Schedule
from sweep.shelf import THREADS, Shelf
from sweep.signals import deferred
from sweep.sources import Source
from sweep.trial import Trial
from sweep.worker import Sequence, config_for

_ATTEMPTS = 4  # for a trial whose worker dies
_DIED = (
    f"its worker died or could not start, {_ATTEMPTS} times. Did it run out of memory, "
    "or is cgl-sweep not installed on its node?"
)


class _Halt(BaseException):
    """Ends the experiment at once. Tune would take an `Exception` for one trial's failure."""

    def __init__(self, error: Exception | None = None) -> None:
        self.error = error


@contextmanager
def _halting() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Halt(error) from None


class _Dispatcher(tune.search.Searcher):
    """Gives Tune a trial for each free slot, and hands each result to the ledger."""

    def __init__(
        self,
        schedule: Schedule,
        shelf: Shelf,
        ledger: Ledger,
        machines: Machines,
        capacity: Capacity,
        check_signals: Callable[[], None],
    ) -> None:
        super().__init__(metric="seconds", mode="min")  # Tune asks for one, and does not use it
        self._schedule, self._shelf, self._ledger = schedule, shelf, ledger
        self._machines, self._capacity, self._check_signals = machines, capacity, check_signals
        self._held: list[tuple[Trial, bool]] = []  # with a slot (on a GPU?) but no dataset yet
        self._running: dict[str, tuple[Trial, bool]] = {}
        self._attempts: Counter[str] = Counter()

    def suggest(self, trial_id: str) -> Any:
        """Tune calls this ten times a second or more, but once a second while nothing runs."""
        with _halting():
            while not self._schedule.finished:
                self._check_signals()
                if slots := self._capacity.slots(self._schedule.needs_cpu):
                    self._fill(slots)
                for trial, gpu in self._held:
                    if self._shelf.order(trial).done():
                        self._shelf.offer(trial)
                        self._held.remove((trial, gpu))
                        self._running[trial_id] = trial, gpu
                        return config_for(trial, self._machines.share * gpu)
                if self._running:
                    return None
                if self._held:
                    wait([self._shelf.order(self._held[0][0])], timeout=0.1)
                else:
                    time.sleep(0.1)
        return self.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial, _ = self._running.pop(trial_id)
        with _halting():
            if error:
                self._check_signals()
                self._attempts[trial.id] += 1
                if self._attempts[trial.id] < _ATTEMPTS:
                    self._schedule.put_back(trial)
                    return
                result = {"record": trial.failure(_DIED), "seconds": 0}
            record = result["record"]
            self._ledger.enter(trial, record, result["seconds"])
            record.tables, record.row = {}, {}  # Tune keeps every result until the end
            self._shelf.release(self._schedule.needs)
        if self._schedule.failures and self._schedule.hopeless:
            raise _Halt

    def save(self, checkpoint_path: str) -> None:
        """Nothing: a sweep continues from its store."""

    def _fill(self, slots: Slots) -> None:
        busy = Counter(gpu for _, gpu in (*self._held, *self._running.values()))
        most = self._machines.workers or sum(slots)
        for gpu, room in ((True, slots.gpu), (False, slots.cpu)):
            while busy[gpu] < room and busy.total() < most:
                if not (trial := self._schedule.take(gpu, self._machines.gpus_only)):
                    break
                busy[gpu] += 1
                self._held.append((trial, gpu))
                for each in (trial, *self._schedule.upcoming(THREADS)):
                    self._shelf.order(each)


class _InOrder(tune.schedulers.FIFOScheduler):
    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune then starts pending trials in order, and is spared a scan of all finished ones."""


def run_trials(
    schedule: Schedule,
    sources: dict[str, Source],
    ledger: Ledger,
    machines: Machines,
    capacity: Capacity,
    scratch: Path,
) -> None:
    """Run until the schedule is finished or hopeless."""
    code = {each.digest: bundle_of(each) for each in ledger.manifest.grid.plugins}
    with deferred() as check, closing(Shelf(sources, ledger.store, code)) as shelf:
        try:
            tune.run(
                Sequence,
                name="sweep",
                search_alg=_Dispatcher(schedule, shelf, ledger, machines, capacity, check),
                scheduler=_InOrder(),
                num_samples=-1,
                reuse_actors=True,
                raise_on_failed_trial=False,
                storage_path=str(scratch),
                trial_name_creator=lambda each: each.config["name"],
                trial_dirname_creator=lambda each: each.trial_id,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            )
        except _Halt as halt:
            if halt.error:
                raise halt.error from None
