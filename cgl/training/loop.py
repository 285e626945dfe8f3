"""The one loop over stages. It alone sees held-out test labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np

from cgl.api.backend import using
from cgl.api.context import StageContext
from cgl.api.datasets import Dataset, HeldOut
from cgl.api.samples import Samples, samples_of
from cgl.common.errors import DivergedError, InputError
from cgl.common.randomness import stream, subseed
from cgl.data.node_graphs import Step
from cgl.data.sample_set import SampleSet
from cgl.engines.cores import on_cores
from cgl.engines.modes import deterministic, one_fast_thread
from cgl.evaluation.metrics import accuracy
from cgl.evaluation.predictions import Evaluation, Outcome, within_task
from cgl.evaluation.scoring import stage_metrics
from cgl.models import seeded
from cgl.settings import Settings
from cgl.settings.identity import description, digest, further_versions
from cgl.training.estimator import EstimatorLearner
from cgl.training.held_out import held_out_logits
from cgl.training.learner import Learner
from cgl.training.results import StageResult, outcome_of
from cgl.training.rule import RuleLearner
from cgl.training.saving import Arrays, from_arrays, to_arrays
from cgl.training.sharing import TrainingStore
from cgl.training.trainer import GNNLearner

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
            return self._ask(self._learner.logits, [samples], order)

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
        held_out = [each for each in dataset.evaluation(stage, context.step) if len(each.samples)]
        learner.begin(context)
        ahead = self._ahead(context, held_out)
        training = learner.fit(goes_on=self._open_ended or stage < len(dataset))
        evaluations, all_logits = [], self._logits(held_out)
        for (stored, origins, splits), logits in zip(held_out, all_logits, strict=True):
            logits = within_task(logits, dataset.tasks, origins)
            evaluations.append(Evaluation(stage, origins, splits, stored.names, stored.y, logits))
        metrics = stage_metrics(evaluations, self._metrics)
        ranked = list(dataset.ranked(stage, self._logits_of))
        metrics += [value for each in ranked for value in each.metrics]
        ranks = [each.rows for each in ranked]
        return StageResult(stage, evaluations, metrics, learner.weights, training, ahead, ranks)

    def _ask(
        self, logits: Callable[[Samples], np.ndarray], sets: Sequence[SampleSet], order: int = 0
    ) -> np.ndarray:
        """Built-in strategies and GNNs read no position, so only plug-ins need a shuffle."""
        random = stream(self._seed, "held-out order", self.stage, order)
        return held_out_logits(logits, sets, random if self._settings.has_plugin_learner else None)

    def _logits_of(self, samples: SampleSet) -> np.ndarray:
        return self._ask(self._learner.logits, [samples])

    def _logits(self, held_out: list[HeldOut]) -> list[np.ndarray]:
        """Those of each set, from one call. So a strategy's `predict` cannot tell their stages."""
        if self._settings.strategy.declared.told_test_groups:
            return [self._logits_by_group(each) for each in held_out]
        sets = [each.samples for each in held_out]
        if len(sets) < 2:
            return [self._logits_of(each) for each in sets]
        logits = self._ask(self._learner.logits, sets).astype(np.float64)
        return np.split(logits, np.cumsum([len(each) for each in sets])[:-1])

    def _logits_by_group(self, held_out: HeldOut) -> np.ndarray:
        """From a call for each stage and split that its samples came from."""
        groups = 2 * held_out.origins + (held_out.splits == "test")
        logits = np.empty((len(groups), self._dataset.classes))
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            logits[rows] = self._logits_of(held_out.samples[rows])
        return logits

    def _ahead(self, context: StageContext, held_out: list[HeldOut]) -> tuple[float, float] | None:
        """The accuracy on a stage's test samples before it is trained, and an untrained model's."""
        if context.stage == 1 or self._dataset.classes_are_new:
            return None
        for stored, origins, splits in held_out:
            if (own := (origins == context.stage) & (splits == "test")).any():
                y, balanced = stored.y[own], context.balanced
                before = accuracy(self._logits_of(stored)[own], y, balanced)
                untrained = self._ask(self._learner.untrained_logits, [stored])[own]
                if np.isneginf(untrained).all():  # it knows no class, so it guesses
                    return before, 1 / context.classes
                return before, accuracy(untrained, y, balanced)
        return None

    def _keys(self) -> list[str]:
        """Those of the states that it can go on from, with today's last.

        Later data can add stages, so their number and beginnings are no part of a key. A reference
        row's state is the data that it was fitted on, so an earlier version's is as good.
        """
        described, strategy = description(self._settings), self._settings.strategy
        for name in ("stages", "stage_starts"):
            described["benchmark"][-1].pop(name, None)
        further = further_versions(self._settings)
        name, version, fields = described["strategy"]
        earlier = sum(each - 1 for each in strategy.declared.versions) * strategy.is_reference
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
    if not settings.strategy.is_reference:
        return GNNLearner(dataset, settings, seed, device, store)
    has_rule = "fixed_logits" in settings.strategy.declared.hooks
    return (RuleLearner if has_rule else EstimatorLearner)(dataset, settings, seed)


def context_of(
    dataset: Dataset, settings: Settings, seed: int, stage: int, previous: Step | None
) -> StageContext:
    """What a strategy may know as this stage begins. The learner fills in its starting weights."""
    step = dataset.step(stage)
    offered = samples_of(dataset.offered(stage, settings.scope, step))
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
