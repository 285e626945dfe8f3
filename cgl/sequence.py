"""The one loop over stages: train, then score everything held out so far."""

import time
from contextlib import suppress

import numpy as np

from cgl import strategies
from cgl.benchmarks.phishing import Dataset
from cgl.engines import engine_for, one_fast_thread
from cgl.errors import DivergedError
from cgl.graphs import Graphs
from cgl.lesson import Engine, Lesson, State
from cgl.models import initial_state
from cgl.outcome import Exam, Outcome, predictions_of
from cgl.randomness import stream, subseed
from cgl.references import run_reference
from cgl.settings import Settings
from cgl.strategies._base import Reference

_CLASSES = 2


def epoch_orders(samples: int, epochs: int, seed: int, stage: int) -> np.ndarray:
    """A shuffle of the samples for each epoch. Both engines follow the same ones."""
    return stream(seed, "order", stage).permuted(np.tile(np.arange(samples), (epochs, 1)), axis=1)


def run_sequence(dataset: Dataset, settings: Settings, seed: int, device: str = "cpu") -> Outcome:
    """Train through all stages. Raises `DivergedError` if a number stops being finite."""
    settings = settings.with_engine(gpu=device != "cpu")
    strategy = strategies.known()[settings.strategy](settings)
    if isinstance(strategy, Reference):
        return run_reference(dataset, strategy, seed)
    features = dataset.stages[0]["train"].x.shape[1]

    def fresh(stage: int) -> State:
        return initial_state(settings, features, _CLASSES, subseed(seed, "weights", stage))

    held_out: list[tuple[int, str, Graphs, Engine]] = []
    exams, seconds, steps = [], 0.0, 0
    with one_fast_thread(), np.errstate(over="ignore", invalid="ignore"):
        state = fresh(1)
        ready = engine_for(settings, state, features, _CLASSES, device)
        _warm_up(ready(dataset.stages[0]["train"]), state, strategy.fields)
        for stage, splits in enumerate(dataset.stages, 1):
            if strategy.restarts:
                state = fresh(stage)
            start = time.perf_counter()
            samples = ready(splits["train"])
            orders = epoch_orders(len(splits["train"]), settings.epochs, seed, stage)
            lesson = strategy.lesson(stage, state, samples)
            try:
                state = samples.train(state, lesson, orders, subseed(seed, "dropout", stage))
            except DivergedError as error:
                raise DivergedError(f"stage {stage}: {error}") from None
            if stage < len(dataset.stages):
                strategy.remember(state, samples, orders[0])
            seconds += time.perf_counter() - start
            steps += settings.epochs * len(range(0, orders.shape[1], settings.batch_size))

            held_out += [
                (stage, name, splits[name], ready(splits[name])) for name in ("val", "test")
            ]
            for origin, split, graphs, engine in held_out:
                logits = engine.logits(state)
                if not all(np.isfinite(each).all() for each in (logits, *state.values())):
                    raise DivergedError(f"stage {stage}: a weight or a prediction is not finite")
                exams.append(Exam(stage, origin, split, graphs, logits))
    return Outcome(predictions_of(exams), seconds, steps, state)


def _warm_up(samples: Engine, state: State, fields: tuple[str, ...]) -> None:
    """Compile or load what the trial will use, so that its time measures training alone."""
    first = np.zeros((1, 1), np.int64)
    with suppress(DivergedError):  # the real run will say where
        samples.train(state, Lesson(), first, seed=0)
    samples.logits(state)
    if "importance" in fields:
        samples.importance(state, "loss", first[0], 1)
