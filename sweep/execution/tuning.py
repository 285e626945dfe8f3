"""Run a schedule as one Ray Tune experiment."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import tune

from cgl.plugins.bundle import Bundle
from sweep.config.machines import Machines, Slots
from sweep.config.sources import Source
from sweep.execution.autoscaling import MOST_ASKED
from sweep.execution.capacity import Capacity
from sweep.execution.cluster import address_of
from sweep.execution.dataset_cache import THREADS, DatasetCache
from sweep.execution.orders import Reply, config_for
from sweep.execution.progress import Running, say
from sweep.execution.ray_private import forget_finished_trials, keep_idle_actors
from sweep.execution.recorder import Recorder
from sweep.execution.reports import Reports
from sweep.execution.signals import deferred
from sweep.execution.trackers import Tracker
from sweep.execution.trainable import SequenceTrial
from sweep.search.schedule import Schedule
from sweep.storage.trial import Record, Trial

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


@dataclass
class _Placed:
    """A trial that has a slot."""

    trial: Trial
    gpu: bool
    started: float | None = None  # once it has a worker
    stages_done: int = 0

    @property
    def seconds(self) -> float:
        return 0 if self.started is None else time.monotonic() - self.started


class _Dispatcher(tune.search.Searcher):
    """Gives Tune a trial for each free slot, and hands each result to the recorder."""

    def __init__(
        self,
        schedule: Schedule,
        datasets: DatasetCache,
        recorder: Recorder,
        machines: Machines,
        capacity: Capacity,
        check_signals: Callable[[], None],
    ) -> None:
        super().__init__(metric="seconds", mode="min")  # Tune asks for one, and does not use it
        self._schedule, self._datasets, self._recorder = schedule, datasets, recorder
        self._machines, self._capacity, self._check_signals = machines, capacity, check_signals
        self._health = capacity.health
        self._held: list[_Placed] = []  # with no dataset yet
        # These three are by Tune's ids. Each of its trials holds one worker.
        self._running: dict[str, _Placed] = {}
        self._ending: dict[str, _Placed] = {}  # the workers that end after a device error
        self._blocking: dict[str, _Placed] = {}  # and those that hold a device which is taken out
        self._attempts: Counter[str] = Counter()
        self._said: set[str] = set()

    def suggest(self, trial_id: str) -> Any:
        """Tune calls this ten times a second or more, but once a second while nothing runs."""
        with _halting():
            while not self._schedule.finished:
                self._check_signals()
                self._recorder.watch(
                    Running(each.trial, each.seconds, each.stages_done + 1)
                    for each in self._running.values()
                )
                blocked = Counter(each.gpu for each in self._blocking.values())
                needs = self._schedule.devices_needed
                if slots := self._capacity.slots(needs, Slots(blocked[False], blocked[True])):
                    self._fill(slots)
                    self._capacity.ask_for(self._without_slots)
                for each in self._held:
                    if (dataset := self._datasets.order(each.trial)).done():
                        dataset.result()  # raises what its benchmark did
                        self._held.remove(each)
                        self._running[trial_id] = each
                        return config_for(each.trial, each.gpu, self._machines, self._health.out)
                if self._running or self._ending or self._blocking:
                    return None
                if self._held:
                    wait([self._datasets.order(self._held[0].trial)], timeout=0.1)
                else:
                    time.sleep(0.1)
        if self._blocking:  # Tune would wait for them
            raise _Halt
        return self.FINISHED

    def on_trial_start(self, trial_id: str) -> Trial:
        """It has a worker, which has not yet been asked to train."""
        placed = self._running[trial_id]
        with _halting():
            self._datasets.offer(placed.trial)
        placed.started = time.monotonic()
        return placed.trial

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """After a step that is not the last, and for a worker that takes no further trial."""
        if result["reply"] is None:
            self._running[trial_id].stages_done += len(result["stages"])
            return
        placed, reply = self._running.pop(trial_id), result["reply"]
        (self._blocking if reply.then == "wait" else self._ending)[trial_id] = placed
        with _halting():
            self._take_reply(placed, reply, result["seconds"])

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if self._ending.pop(trial_id, None) or self._blocking.pop(trial_id, None):
            return
        placed, limit = self._running.pop(trial_id), self._machines.trial_timeout
        with _halting():
            if not error:
                self._take_reply(placed, result["reply"], result["seconds"])
                return
            self._check_signals()
            if limit and placed.seconds >= limit:
                cause = f"it ran for more than the {limit:g} s of --trial-timeout"
                self._enter(placed.trial, placed.trial.failure(cause), limit)
            else:
                self._retry(placed.trial, _DIED)

    def save(self, checkpoint_path: str) -> None:
        """Nothing: a sweep continues from its store."""

    def _take_reply(self, placed: _Placed, reply: Reply, seconds: float) -> None:
        trial, device = placed.trial, reply.device
        if reply.record:
            if reply.record.row["status"] != "failed":
                self._health.succeeded(device)
            # The pace counts a trial at its full length, as it does those that are left.
            seconds += self._datasets.trainings.add(trial, reply.shared)
            self._enter(trial, reply.record, seconds)
        elif reply.then == "wait":
            self._health.take_out(device, reply.fault)
            self._schedule.put_back(trial)
        elif placed.gpu:
            self._health.failed(device, f"in {trial.name}: {reply.fault}")
            # Other cells go first, so that the seeds of one broken cell cannot take a GPU out.
            self._schedule.put_back(trial, postpone=True)
        else:
            self._retry(trial, reply.fault)
        if device in self._health.out:
            self._warn(f"{device} gets no more trials: {self._health.out[device]}")

    def _retry(self, trial: Trial, cause: str) -> None:
        self._attempts[trial.id] += 1
        if self._attempts[trial.id] < _ATTEMPTS:
            self._schedule.put_back(trial)
        else:
            self._enter(trial, trial.failure(cause), 0)

    def _enter(self, trial: Trial, record: Record, seconds: float) -> None:
        self._recorder.enter(trial, record, seconds)
        self._datasets.release(self._schedule.needs)
        self._datasets.trainings.release(self._schedule.families.needs)
        if self._schedule.failures and self._schedule.hopeless:
            raise _Halt

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(f"Warning: {message}")

    def _fill(self, slots: Slots) -> None:
        placed = *self._held, *self._running.values(), *self._ending.values()
        busy = Counter(each.gpu for each in placed)
        most = self._machines.workers or sum(slots)
        for gpu, room in ((True, slots.gpu), (False, slots.cpu)):
            while busy[gpu] < room and busy.total() < most:
                if not (trial := self._schedule.take(gpu)):
                    break
                busy[gpu] += 1
                self._held.append(_Placed(trial, gpu))
                for each in (trial, *self._schedule.upcoming(THREADS)):
                    self._datasets.order(each)

    def _without_slots(self) -> Slots:
        """How many more trials could run now, within the limit of `--workers`."""
        waiting = self._schedule.upcoming(MOST_ASKED)
        if most := self._machines.workers:
            waiting = waiting[: most - len(self._held) - len(self._running) - len(self._ending)]
        on_gpus = sum(bool(trial.settings.on_gpu) for trial in waiting)
        return Slots(len(waiting) - on_gpus, on_gpus)


class _InOrder(tune.schedulers.FIFOScheduler):
    """With `keeps_workers`, idle workers stay. That suits a Ray which no other job uses."""

    def __init__(self, keeps_workers: bool) -> None:
        super().__init__()
        self._keeps_workers = keeps_workers

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        forget_finished_trials(tune_controller)
        if self._keeps_workers:
            keep_idle_actors(tune_controller, trial.placement_group_factory)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune then starts pending trials in order."""


def run_trials(
    schedule: Schedule,
    sources: dict[str, Source],
    recorder: Recorder,
    machines: Machines,
    capacity: Capacity,
    scratch: Path,
    code: dict[str, Bundle],
    trackers: Iterable[Tracker] = (),
) -> None:
    """Run until the schedule is finished or hopeless. `code` has the plug-ins, by digest."""
    with deferred() as check, closing(DatasetCache(sources, recorder.store, code)) as datasets:
        dispatcher = _Dispatcher(schedule, datasets, recorder, machines, capacity, check)
        loggers = [(each, each.logger(recorder.store.folder)) for each in trackers]
        try:
            tune.run(
                SequenceTrial,
                name="sweep",
                search_alg=dispatcher,
                callbacks=[Reports(dispatcher.on_trial_start, loggers)],
                scheduler=_InOrder(keeps_workers=not address_of(machines)),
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
        if (saved := datasets.trainings.seconds_saved) > 0:
            say(f"Training that trials have in common was done once, which saved {saved:,.1f} s.")
