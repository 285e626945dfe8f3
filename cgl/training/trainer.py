"""One stage of a GNN's sequence: ask the strategy, train, then score."""

import time
from contextlib import suppress
from typing import Any

import numpy as np

from cgl.api.context import StageContext
from cgl.api.datasets import Dataset, HeldOut
from cgl.api.engine import Hooks
from cgl.api.samples import Samples, SampleSet, samples_of
from cgl.api.terms import Lesson, State
from cgl.errors import DivergedError
from cgl.evaluation.metrics import accuracy
from cgl.evaluation.predictions import Evaluation
from cgl.randomness import stream, subseed
from cgl.settings import Settings
from cgl.training.best_epoch import BestEpoch
from cgl.training.footprint import Holdings
from cgl.training.scorer import Scorer
from cgl.training.stage import (
    StageResult,
    require_finite,
    selected,
    trained_ids,
    within_task,
)


def epoch_orders(samples: int, epochs: int, seed: int, stage: int) -> np.ndarray:
    """A shuffle of the samples for each epoch. All engines follow the same ones."""
    return stream(seed, "order", stage).permuted(np.tile(np.arange(samples), (epochs, 1)), axis=1)


class Trainer:
    """The strategy, the engine and the weights of one trial."""

    def __init__(self, dataset: Dataset, settings: Settings, seed: int, device: str) -> None:
        self._dataset: Any = dataset
        self._settings, self._seed = settings, seed
        self._strategy, self._hooks = (
            settings.make(settings.strategy),
            settings.strategy.declared.hooks,
        )
        self.scorer = Scorer(dataset, settings, self._strategy, device)
        self._state: State = {}
        self._untrained: State = {}
        self._held_out: dict[Any, Samples] = {}  # prepared once, where they stay the same
        self._warm = False
        self._offered = np.empty(0, str)  # the subgraphs of earlier stages

    def run(self, context: StageContext) -> StageResult:
        """Train the stage of `context`, and score everything that is held out so far."""
        strategy, stage, scorer, last = self._strategy, context.stage, self.scorer, self._state
        if stage == 1 or self._settings.strategy.declared.restarts:
            self._state = scorer.engines.initial_state(subseed(self._seed, "weights", stage))
        self._untrained = self._untrained or self._state
        self._warm_up(context.offered)
        holdings = Holdings(strategy)
        start, steps = time.perf_counter(), scorer.steps
        chosen = self._choose(context)
        seconds = time.perf_counter() - start
        held_out = self._held_out_now(context)
        ahead = self._ahead(context, held_out, last)

        start, kept = time.perf_counter(), 0
        losses: dict[int, float] = {}
        if len(chosen):
            order, losses = self._train(context, chosen)
            kept = int(strategy.kept())
            if stage < len(self._dataset):
                strategy.remember(_copy(self._state), chosen, order)
        seconds += time.perf_counter() - start
        require_finite(list(self._state.values()), "a weight or a prediction")
        return StageResult(
            stage,
            [self._evaluation(stage, each, samples) for each, samples in held_out],
            self._state,
            trained_ids(chosen, context.offered),
            seconds,
            scorer.steps - steps,
            len(chosen) + kept,
            holdings.footprint(self._revisited(context, chosen), self._settings.model.layers, kept),
            scorer.engines.parameters(self._state),
            ahead,
            losses,
        )

    def logits(self, stored: SampleSet) -> np.ndarray:
        """What the model makes of any samples, as it is now."""
        return samples_of(stored, self.scorer).logits(self._state)

    def _choose(self, context: StageContext) -> Samples:
        """Let the strategy change the model, and select its samples."""
        strategy, engines = self._strategy, self.scorer.engines
        strategy.stage_context, context.state = context, _copy(self._state)
        if "prepare_model" in self._hooks:
            seed = subseed(self._seed, "growth", context.stage)
            with engines.models.editing(self._state, seed) as model:
                strategy.prepare_model(context.stage, model)
            self._state = engines.models.edited_state
            context.state = _copy(self._state)
        chosen = selected(strategy, context)
        self.scorer.begin_stage()
        return chosen

    def _revisited(self, context: StageContext, chosen: Samples) -> Samples:
        """Those of the chosen samples that an earlier stage brought, from this stage's data."""
        if (step := context.step) is not None:
            own = [n for n, each in enumerate(chosen._sets) if each.graph is step.graph]
            old = chosen.nodes < step.first_new
        else:
            own = [n for n, each in enumerate(chosen._sets) if each in context.offered._sets]
            old = np.isin(chosen.ids, self._offered)
            self._offered = np.union1d(self._offered, context.offered.ids)
        return chosen[old & np.isin(chosen._places[:, 0], own)]

    def _train(self, context: StageContext, chosen: Samples) -> tuple[np.ndarray, dict[int, float]]:
        """Train on the chosen samples. Returns the first epoch's order, and the losses."""
        strategy, stage, scorer, hooks = self._strategy, context.stage, self.scorer, self._hooks
        scorer.check(chosen)
        lesson = strategy.lesson(stage, _copy(self._state), chosen)
        if not isinstance(lesson, Lesson):
            raise TypeError(f"lesson must return a Lesson, not {type(lesson).__name__}")
        torch_hooks = Hooks(
            *(getattr(strategy, h) if h in hooks else None for h in Hooks._fields[:2])
        )
        engine, positions, _ = scorer.prepared(chosen)
        epochs, count = self._settings.training.epochs, len(chosen)
        # Where an epoch is one batch, one order serves all epochs.
        orders = epoch_orders(count, epochs if engine.batch_size else 1, self._seed, stage)
        orders = np.broadcast_to(positions[orders], (epochs, count))
        best, seed = self._best_epoch(context), subseed(self._seed, "dropout", stage)
        self._state = scorer.train(chosen, self._state, lesson, orders, seed, best, torch_hooks)
        if best:
            self._state = best.state or self._state
            scorer.steps -= (epochs - best.epochs) * scorer.steps_per_epoch(chosen, count)
        return orders[0].copy(), engine.losses

    def _best_epoch(self, context: StageContext) -> BestEpoch | None:
        settings, dataset = self._settings, self._dataset
        if not settings.training.best_epoch:
            return None
        sets = [*filter(len, dataset.validation(context.stage, settings.scope, context.step))]
        if not sets:
            return None
        samples, y = [samples_of(s, self.scorer) for s in sets], np.concatenate([s.y for s in sets])

        def logits(state: State) -> np.ndarray:
            found, tasks = np.vstack([each.logits(state) for each in samples]), dataset.tasks
            return found if tasks is None else within_task(found, tasks, tasks[y] + 1)

        return BestEpoch(logits, y, context.balanced, settings.training.patience)

    def _held_out_now(self, context: StageContext) -> list[tuple[HeldOut, Samples]]:
        sets = self._dataset.evaluation(context.stage, context.step)
        earlier, found = self._held_out, [each for each in sets if len(each.samples)]
        self._held_out = {
            each.samples: earlier.get(each.samples) or samples_of(each.samples, self.scorer)
            for each in found
        }
        return [(each, self._held_out[each.samples]) for each in found]

    def _evaluation(self, stage: int, held_out: HeldOut, samples: Samples) -> Evaluation:
        (stored, origins, splits), logits = held_out, samples.logits(self._state)
        known = self._state.get("classify.known", slice(None))  # the other logits are −∞
        require_finite([logits[:, known]], "a weight or a prediction")
        logits = within_task(logits, self._dataset.tasks, origins)
        return Evaluation(stage, origins, splits, stored.names, stored.y, logits)

    def _ahead(
        self, context: StageContext, held_out: list[tuple[HeldOut, Samples]], last: State
    ) -> tuple[float, float] | None:
        """For forward transfer. An untrained classifier of nodes knows no class, so it guesses."""
        if context.stage == 1 or self._dataset.classes_are_new:
            return None
        for each, samples in held_out:
            if (own := (each.origins == context.stage) & (each.splits == "test")).any():

                def score(state: State, own: Any = own, samples: Samples = samples) -> float:
                    logits = samples.logits(state)[own]
                    return accuracy(logits, samples.labels[own], context.balanced)

                guess = 1 / context.classes
                return score(last), score(self._untrained) if context.step is None else guess
        return None

    def _warm_up(self, offered: Samples) -> None:
        """Compile or load what the trial will use, so that its time measures training alone."""
        if self._warm or not len(offered):
            return
        self._warm, first = True, np.zeros((1, 1), np.int64)
        engine = self.scorer.engines.for_warming_up(offered._sets[0][first[0]])
        with suppress(DivergedError):  # the real run will say where
            engine.train(self._state, Lesson(), first, seed=0)
        engine.logits(self._state)
        if "importance" in self._settings.strategy.declared.fields:
            engine.importance(self._state, "loss", first[0], 1)


def _copy(state: State) -> State:
    return {name: value.copy() for name, value in state.items()}
