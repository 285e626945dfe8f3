"""Hand each stage's report on to Tune's own logger callbacks, in a form that they can store."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import tune

from sweep.execution.orders import Metrics
from sweep.execution.progress import say
from sweep.execution.trackers import Logger, Tracker
from sweep.storage.trial import Trial


class _Readable:
    """Tune's trial, with the settings in place of a config that holds only bytes."""

    def __init__(self, theirs: Any, ours: Trial, logger: Logger) -> None:
        self._theirs, self._name, settings = theirs, ours.name, ours.settings
        self.config = self.evaluated_params = settings.active | {
            "trial": ours.id,
            "phase": ours.phase,
            "seed": ours.seed,
        }
        self.local_path = str(logger.home / f"{ours.phase}-{ours.id}")
        if logger.needs_trial_folders:
            Path(self.local_path).mkdir(exist_ok=True)

    def init_local_path(self) -> None:
        """The folder is made already if the logger needs one that it cannot make."""

    def __str__(self) -> str:
        return self._name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._theirs, name)


class Reports(tune.Callback):
    """Feeds the trackers, and tells the searcher when a trial starts, which Tune does not."""

    def __init__(
        self, started: Callable[[str], Trial], loggers: list[tuple[Tracker, Logger]]
    ) -> None:
        self._started, self._loggers = started, dict(loggers)
        self._shown: dict[str, dict[Tracker, _Readable]] = {}
        self._failed: set[str] = set()

    def setup(self, **info: Any) -> None:
        self._each(lambda _, callback: callback.setup(**info))

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        ours = self._started(trial.trial_id)
        shown = {name: _Readable(trial, ours, each) for name, each in self._loggers.items()}
        self._shown[trial.trial_id] = shown
        self._each(lambda name, callback: callback.log_trial_start(shown[name]))

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any
    ) -> None:
        if not (shown := self._shown.get(trial.trial_id)):
            return
        for metrics in result["stages"]:
            self._log(iteration, shown, metrics)
        if reply := result["reply"]:
            if reply.metrics:
                self._log(iteration, shown, reply.metrics)
            else:  # a trial that ends with no stage to report has failed
                self._failed.add(trial.trial_id)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._end(trial, failed=trial.trial_id in self._failed)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._end(trial, failed=True)

    def on_experiment_end(self, trials: Any, **info: Any) -> None:
        self._each(lambda _, callback: callback.on_experiment_end(trials=[], **info))

    def _log(self, iteration: int, shown: dict[Tracker, _Readable], metrics: Metrics) -> None:
        logged = metrics | {"training_iteration": metrics["stage"]}
        self._each(lambda name, each: each.log_trial_result(iteration, shown[name], logged))

    def _end(self, trial: Any, failed: bool) -> None:
        if shown := self._shown.pop(trial.trial_id, None):
            self._each(lambda name, callback: callback.log_trial_end(shown[name], failed))

    def _each(self, call: Callable[[Tracker, Any], None]) -> None:
        for tracker, logger in list(self._loggers.items()):
            try:
                call(tracker, logger.callback)
            except Exception as error:  # a tracker that breaks must not cost the sweep
                del self._loggers[tracker]
                say(f"Warning: {tracker.kind} failed, and gets no more results: {error}")
