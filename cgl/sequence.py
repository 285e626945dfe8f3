"""The one loop over stages: train, then score everything held out so far."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cgl.benchmarks.nodes import NodeDataset
from cgl.benchmarks.phishing import Dataset
from cgl.best_epoch import BestEpoch
from cgl.courses import NodeCourse, PhishingCourse
from cgl.engines import deterministic, engine_for, one_fast_thread
from cgl.errors import DivergedError
from cgl.lesson import Engine, Lesson, State
from cgl.models import initial_state
from cgl.outcome import Exam, Outcome, first_trained, predictions_of
from cgl.randomness import subseed
from cgl.references import run_reference
from cgl.settings import Settings
from cgl.strategies._base import Reference


def run_sequence(
    dataset: Dataset | NodeDataset,
    settings: Settings,
    seed: int,
    device: str = "cpu",
    announce: Callable[[int], None] = lambda stage: None,
) -> Outcome:
    """Train through all stages. Raises `DivergedError` if a number stops being finite."""
    settings = settings.with_engine(gpu=device != "cpu")
    strategy = settings.method(settings)
    if isinstance(strategy, Reference):
        return run_reference(dataset, strategy, seed)
    sizes = dataset.features, dataset.classes

    def fresh(stage: int) -> State:
        return initial_state(settings, *sizes, subseed(seed, "weights", stage))

    exams: list[Exam] = []
    seconds, steps, held = 0.0, 0, 0
    with (
        one_fast_thread(),
        deterministic(settings.deterministic),
        np.errstate(over="ignore", invalid="ignore"),
    ):
        state = fresh(1)
        ready = engine_for(settings, state, *sizes, device)
        course = (
            NodeCourse(dataset, strategy, ready, seed)
            if isinstance(dataset, NodeDataset)
            else PhishingCourse(dataset, strategy, ready, seed)
        )
        _warm_up(course.practice(), state, strategy.fields)
        for stage in range(1, len(dataset) + 1):
            announce(stage)
            if strategy.restarts:
                state = fresh(stage)
            start = time.perf_counter()
            try:
                if (samples := course.training(stage, state)) is not None:
                    orders, count = course.orders(stage, len(samples))
                    lesson = strategy.lesson(stage, state, samples)
                    best = None
                    if settings.best_epoch and (sets := course.validation(stage)):
                        best = BestEpoch(sets, settings.balance == "weight", settings.patience)
                    dropout_seed = subseed(seed, "dropout", stage)
                    state = samples.train(state, lesson, orders, dropout_seed, best)
                    if best:
                        state, count = best.state or state, count // len(orders) * best.epochs
                    steps, held = steps + count, max(held, len(samples) + strategy.kept())
                    if stage < len(dataset):
                        strategy.remember(state, samples, orders[0])
                seconds += time.perf_counter() - start
                exams += _finite(list(course.exams(stage, state)), state)
            except DivergedError as error:
                raise DivergedError(f"stage {stage}: {error}") from None
    return Outcome(
        predictions_of(exams), seconds, steps, held, state, first_trained(course.trained)
    )


def _finite(exams: list[Exam], state: State) -> list[Exam]:
    known = state.get("classify.known", slice(None))  # on a stream, the other logits are −∞
    numbers = [*state.values(), *(exam.logits[:, known] for exam in exams)]
    if not all(np.isfinite(each).all() for each in numbers):
        raise DivergedError("a weight or a prediction is not finite")
    return exams


def _warm_up(samples: Engine, state: State, fields: tuple[str, ...]) -> None:
    """Compile or load what the trial will use, so that its time measures training alone."""
    first = np.zeros((1, 1), np.int64)
    with suppress(DivergedError):  # the real run will say where
        samples.train(state, Lesson(), first, seed=0)
    samples.logits(state)
    if "importance" in fields:
        samples.importance(state, "loss", first[0], 1)
