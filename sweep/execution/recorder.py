"""All that happens in the driver when a trial has finished."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from sweep.execution.progress import Progress, Running
from sweep.execution.time_limit import Deadline
from sweep.search.journal import Journal
from sweep.search.schedule import Schedule
from sweep.storage.heartbeat import Heartbeat, RunningTrial
from sweep.storage.manifest import Manifest
from sweep.storage.trial import Record, Trial
from sweep.storage.writer import Store

_MANIFEST_SECONDS, _HEARTBEAT_SECONDS = 5, 2


class Recorder:
    """Keeps the folder, the schedule and the progress bar in step."""

    def __init__(
        self, store: Store, manifest: Manifest, schedule: Schedule, deadline: Deadline | None = None
    ) -> None:
        self.store, self.manifest, self._schedule = store, manifest, schedule
        self._deadline = deadline
        manifest.cells = [run.entry for run in schedule.runs]  # these fill in as it runs
        self._write_manifest()
        self._journal = Journal(store.folder, schedule)
        self._progress: Progress | None = None
        self._last_beat = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Show the progress within the block, and bring the manifest up to date after it."""
        manifest = self.manifest
        self._progress = Progress(self._schedule, manifest.grid.objective, manifest.synthetic)
        try:
            with closing(self._progress):
                self.watch([])
                yield
        except BaseException:
            with suppress(OSError):  # a full disk; the next command derives it from the trials
                self._write_manifest()
            raise
        finally:
            Heartbeat.remove(self.store.folder)
        self._write_manifest()

    def enter(self, trial: Trial, record: Record, seconds: float) -> None:
        """Store the record first, so that nothing which follows can lose it."""
        self.store.add(record)
        served = self._schedule.finish(record.row)
        self._journal.update(served)
        if self._progress:
            self._progress.update(served, trial, seconds, record.row)
        if time.monotonic() - self._written > _MANIFEST_SECONDS:
            self._write_manifest()

    def watch(self, running: Iterable[Running]) -> None:
        """Keep the progress bar and the folder's heartbeat alive while these trials run.

        Raises `OutOfTimeError` when the time limit has come.
        """
        if self._deadline:
            self._deadline.check(self._schedule)
        if not self._progress:
            return
        self._progress.watch(running := list(running))
        if abs((now := time.time()) - self._last_beat) > _HEARTBEAT_SECONDS:
            self._last_beat, left = now, self._progress.seconds_left()
            trials = [
                RunningTrial(trial=trial.id, name=trial.name, stage=stage, seconds=seconds)
                for trial, seconds, stage in running
            ]
            Heartbeat(time=now, trials=trials, seconds_left=left).write(self.store.folder)

    def _write_manifest(self) -> None:
        self.store.write_manifest(self.manifest)
        self._written = time.monotonic()
