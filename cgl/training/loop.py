"""The one loop over stages. It alone sees held-out test labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np

from cgl.api.backend import using
from cgl.api.context import StageContext
from cgl.api.samples import samples_of
from cgl.common.errors import DivergedError, InputError
from cgl.common.randomness import subseed
from cgl.engines.cores import on_cores
from cgl.engines.modes import deterministic, one_fast_thread
from cgl.evaluation.predictions import Outcome
from cgl.graphs.node_graph import Step
from cgl.graphs.sample_set import SampleSet
from cgl.learners.base import Learner, Training
from cgl.learners.estimator import EstimatorLearner
from cgl.learners.gnn.learner import GNNLearner
from cgl.learners.gnn.sharing import TrainingStore
from cgl.learners.rule import RuleLearner
from cgl.models import seeded
from cgl.settings import Settings
from cgl.settings.identity import description, digest, further_versions
from cgl.tasks.dataset import Dataset
from cgl.training.held_out import BlindPredictor
from cgl.training.results import StageResult, outcome_of
from cgl.training.saving import Arrays, from_arrays, to_arrays

_LARGE_FEATURE = 1e3


class StageSequence:
    """One trial's way through the stages. Iterate over it, and it trains one stage at a time.

    So its caller can report, stop or save it after each. Raises `DivergedError` if a number stops
    being finite. With `open_ended`, the last stage is remembered too, for stages that later data
    will add. With a `store`, it trains nothing that other sequences have left there. `cpus` is
    how many cores it may use, which never changes its results.
    """

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        seed: int,
        device: str = "cpu",
        open_ended: bool = False,
        store: TrainingStore | None = None,
        cpus: int = 1,
    ) -> None:
        if settings.on_gpu is None:
            settings = settings.settled(device != "cpu")
        self._dataset, self._settings, self._seed, self._device = dataset, settings, seed, device
        self._open_ended, self._cpus = open_ended, cpus
        self._metrics = settings.benchmark.code.metrics_for(settings.benchmark.fields)
        with seeded(subseed(seed, "torch", "strategy")):  # it may make modules of its own
            self._learner = _learner_of(dataset, settings, seed, device, store)
        self.stage = 0  # the last that has been trained
        self._step: Step | None = None
        self._resting = Training(np.empty(0, str), 0.0, 0)  # of a stage that trains nothing

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> StageResult:
        if self.stage == len(self._dataset):
            raise StopIteration
        stage = self.stage + 1
        context = context_of(self._dataset, self._settings, self._seed, stage, self._step)
        with self._modes("stage", stage):
            try:
                result = self._run(context)
            except DivergedError as error:
                cause = _large_features(self._dataset.largest_feature(stage))
                raise DivergedError(f"stage {stage}: {error}{cause}") from None
            except StopIteration as error:  # the caller would take it for the last stage's end
                failure = RuntimeError(f"stage {stage} raised StopIteration")
                raise failure.with_traceback(error.__traceback__) from error
        self.stage, self._step = stage, context.step
        return result

    def logits(self, samples: SampleSet, order: int = 0) -> np.ndarray:
        """[samples, classes] under the model that the last stage left.

        With another `order`, a plug-in is shown the samples in another random order.
        """
        with self._modes("scoring"):
            return self._predictor(order).logits(samples)

    def state_dict(self) -> Arrays:
        """A copy of all that the next stage needs, as arrays that `np.savez` can write."""
        state = {
            "stage": self.stage,
            "key": self._keys()[-1],
            "learner": self._learner.state_dict(),
        }
        return to_arrays(state, self._own_modules())

    def load_state_dict(self, arrays: Arrays) -> None:
        """Go on from the `state_dict` of a sequence that had the same settings and seed."""
        state = from_arrays(arrays, self._own_modules(), self._device)
        if state["key"] not in self._keys():
            raise InputError("that state is of other settings, another seed or other code")
        if (stage := state["stage"]) > len(self._dataset):
            raise InputError(f"that state is of stage {stage}, which these data do not have")
        if stage:
            previous = self._dataset.step(stage - 1) if stage > 1 else None
            context = context_of(self._dataset, self._settings, self._seed, stage, previous)
            with self._modes("loading"):
                self._learner.load_state_dict(state["learner"], context)
            self.stage, self._step = stage, context.step

    def _run(self, context: StageContext) -> StageResult:
        stage, learner, dataset = context.stage, self._learner, self._dataset
        scoring = self._settings.task.scoring(dataset, context, self._predictor(), self._metrics)
        ahead = None
        if dataset.trains(stage):
            learner.begin(context)
            ahead = scoring.forward_transfer()
            goes_on = self._open_ended or (stage < len(dataset) and dataset.trains(stage + 1))
            training = learner.fit(goes_on)
            self._resting = training.at_rest()
        else:
            training = self._resting
        found = scoring.scores()
        return StageResult(
            stage, found.evaluations, found.metrics, learner.weights, training, ahead, found.ranks
        )

    def _predictor(self, order: int = 0) -> BlindPredictor:
        settings, shuffle = self._settings, (self._seed, "held-out order", self.stage, order)
        told = settings.strategy.declared.told_test_groups
        return BlindPredictor(self._learner, told, shuffle if settings.has_plugin_learner else None)

    def _keys(self) -> list[str]:
        """Those of the states that it can go on from, with today's last.

        Later data can add stages, so their number and beginnings are no part of a key. An
        estimator's state is the data that it was fitted on, so an earlier version's is as good.
        """
        described, strategy = description(self._settings), self._settings.strategy
        for name in ("stages", "stage_starts"):
            described["benchmark"][-1].pop(name, None)
        further = further_versions(self._settings)
        name, version, fields = described["strategy"]
        earlier = (
            sum(each - 1 for each in strategy.declared.versions) * strategy.declared.has_own_learner
        )
        return [
            digest(described | {"strategy": [name, each, fields]}, self._seed, *further)
            for each in range(version - earlier, version + 1)
        ]

    def _own_modules(self) -> set[str]:
        return {each.__module__ for each in type(self._learner.strategy).__mro__} - {"builtins"}

    @contextmanager
    def _modes(self, *purpose: str | int) -> Iterator[None]:
        on_gpu = bool(self._settings.on_gpu) and self._settings.on_torch
        with (
            using(self._learner.backend),
            one_fast_thread(),
            on_cores(self._cpus),
            deterministic(on_gpu and self._settings.training.deterministic),
            seeded(subseed(self._seed, "torch", *purpose), self._device),  # for hooks that draw
            np.errstate(over="ignore", invalid="ignore"),
        ):
            yield


def _learner_of(
    dataset: Dataset, settings: Settings, seed: int, device: str, store: TrainingStore | None
) -> Learner:
    if settings.has_gnn:
        return GNNLearner(dataset, settings, seed, device, store)
    has_rule = "fixed_logits" in settings.strategy.declared.hooks
    return (RuleLearner if has_rule else EstimatorLearner)(dataset, settings, seed)


def context_of(
    dataset: Dataset, settings: Settings, seed: int, stage: int, previous: Step | None
) -> StageContext:
    """What a strategy may know as this stage begins. The learner fills in its starting weights."""
    step = dataset.step(stage)
    offered = samples_of(dataset.offered(stage, settings.scope, step))
    offered = sum(map(samples_of, dataset.offered_apart(stage, settings.scope)), offered)
    balanced, tasks = settings.benchmark.balanced, dataset.tasks
    if tasks is not None:
        tasks = np.where(tasks < stage, tasks + 1, 0)
    return StageContext(stage, dataset.classes, {}, offered, step, previous, balanced, seed, tasks)


def _large_features(largest: float) -> str:
    """A sentence for an error, if the size of the features is its likely cause."""
    if largest < _LARGE_FEATURE:
        return ""
    return (
        f". The likely cause is that the features reach {largest:.3g}. Scale them, with "
        "features = log for transactions or auto_scale = true for nodes"
    )


def run_sequence(
    dataset: Dataset, settings: Settings, seed: int, device: str = "cpu", cpus: int = 1
) -> Outcome:
    """Train through all stages."""
    return outcome_of(StageSequence(dataset, settings, seed, device, cpus=cpus))
