"""The learner that trains a GNN as its strategy says."""

from contextlib import nullcontext, suppress
from functools import cached_property
from typing import Any

import numpy as np

from cgl.api.context import StageContext
from cgl.api.samples import Samples, positions_in_sets, samples_of, sets_of
from cgl.api.terms import Lesson, LogitTargets, State
from cgl.common.errors import DivergedError, InputError
from cgl.common.randomness import stream, subseed
from cgl.engines.interface import Hooks, OptimiserState
from cgl.evaluation.predictions import within_task
from cgl.learners.base import (
    Learner,
    Training,
    check_selection,
    require_finite,
    selected,
)
from cgl.learners.gnn.backend import GNNBackend
from cgl.learners.gnn.best_epoch import BestEpoch
from cgl.learners.gnn.footprint import MemoryUse
from cgl.learners.gnn.own_parameters import OwnParameters, restore
from cgl.learners.gnn.sharing import TrainingStore
from cgl.settings import Settings
from cgl.tasks.dataset import Dataset

_ENGINE_HOOKS = ("batch_loss", "adjust_gradient", "make_optimiser", "make_schedule")


def epoch_orders(samples: int, epochs: int, seed: int, stage: int) -> np.ndarray:
    """A shuffle of the samples for each epoch. All engines follow the same ones."""
    return stream(seed, "order", stage).permuted(np.tile(np.arange(samples), (epochs, 1)), axis=1)


class GNNLearner(Learner):
    """The strategy, the engines and the weights of one trial."""

    backend: GNNBackend

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        seed: int,
        device: str,
        store: TrainingStore | None = None,
    ) -> None:
        super().__init__(dataset, settings, seed)
        self.backend = GNNBackend(dataset, settings, self.strategy, device, store)
        self._device = device
        self.weights = self._first_weights
        self._optimiser: OptimiserState = {}
        self._warm = False

    def begin(self, context: StageContext) -> None:
        super().begin(context)
        self._warm_up(context.offered)
        self._memory_use = MemoryUse(self.strategy)
        self._steps_before = self.backend.steps
        self._last_weights = self.weights
        context.state = _copy(self.weights)
        # Further inputs of the classifier are made in `select`, and scoring needs them.
        self._chosen = self._choose(context) if "extra_inputs" in self._hooks else None

    def fit(self, goes_on: bool) -> Training:
        strategy, context = self.strategy, self.strategy.stage_context
        chosen = self._choose(context) if self._chosen is None else self._chosen
        losses: dict[int, float] = {}
        with self._timed():
            if len(chosen):
                order, losses = self._train(context, chosen)
                require_finite(list(self.weights.values()), "a weight or a prediction")
            if "after_training" in self._hooks:
                strategy.after_training(_copy(self.weights), chosen)
            kept = int(strategy.kept())
            if len(chosen) and goes_on:
                strategy.remember(_copy(self.weights), chosen, order)
        self._last_weights = self.weights
        revisited = [
            (each, at[self._dataset.is_revisited(context.stage, context.step, each)[at]])
            for each, at in positions_in_sets(chosen)
        ]
        own = sum(each.numel() for each in self._own().values()) if self._own else 0
        steps, parameters = strategy.own_costs() or (
            self.backend.steps - self._steps_before,
            self.backend.engines.parameters(self.weights) + own,
        )
        return Training(
            self._trained_ids(chosen),
            self._seconds,
            len(chosen) + kept,
            steps,
            self._memory_use.footprint(revisited, self._settings.graph_layers, kept),
            parameters,
            losses,
            self.backend.own_optimiser,
        )

    def logits(self, samples: Samples) -> np.ndarray:
        if "predict" not in self._hooks:
            logits = samples.logits(self._last_weights)
            known = self._last_weights.get("classify.known", slice(None))  # the others are −∞
            require_finite([logits[:, known]], "a weight or a prediction")
            return logits
        logits = self.strategy.predict(samples, _copy(self._last_weights))
        return self._checked_logits(logits, samples, "predict")

    def untrained_logits(self, samples: Samples) -> np.ndarray:
        if "predict" in self._hooks or "classify.known" in self._first_weights:
            return super().untrained_logits(samples)  # it knows no class
        return samples.logits(self._first_weights)

    def state_dict(self) -> dict[str, Any]:
        if "prepare_model" in self._hooks and "restore_model" not in self._hooks:
            raise InputError(
                f"{self._settings.strategy.name} changes the model in prepare_model, so its state "
                "can be saved only if it also defines restore_model"
            )
        return super().state_dict() | {"optimiser": self._optimiser}

    def load_state_dict(self, state: dict[str, Any], context: StageContext) -> None:
        super().load_state_dict(state, context)
        self._optimiser, self._last_weights = state["optimiser"], self.weights
        context.state = _copy(self.weights)
        if "restore_model" in self._hooks:
            with self.backend.engines.models.editing(self._first_weights, seed=0) as model:
                self.strategy.restore_model(model)
            self.backend.follow(model)

    @cached_property
    def _first_weights(self) -> State:
        return self.backend.engines.initial_state(subseed(self._seed, "weights", 1))

    @cached_property
    def _own(self) -> OwnParameters | None:
        """Only `batch_loss` can give a strategy's own parameters a gradient."""
        if "batch_loss" not in self._hooks:
            return None
        with self.backend.engines.models.loaded(self.weights) as model:
            return OwnParameters(self.strategy, type(model), self._device)

    @property
    def _seconds_saved(self) -> float:
        return super()._seconds_saved + self.backend.seconds_saved

    def _choose(self, context: StageContext) -> Samples:
        """Let the strategy change the model, and select its samples."""
        engines, stage = self.backend.engines, context.stage
        if stage > 1 and self._settings.strategy.declared.restarts:
            self.weights = engines.initial_state(subseed(self._seed, "weights", stage))
            context.state = _copy(self.weights)
        with self._timed():
            if "prepare_model" in self._hooks:
                seed = subseed(self._seed, "growth", stage)
                with engines.models.editing(self.weights, seed) as model:
                    self.strategy.prepare_model(stage, model)
                self.backend.follow(model)
                self.weights = engines.models.edited_state
                context.state = _copy(self.weights)
            chosen = selected(self.strategy, context)
        self.backend.forget_extra_inputs()
        return chosen

    def _train(self, context: StageContext, chosen: Samples) -> tuple[np.ndarray, dict[int, float]]:
        """Train on the chosen samples. Returns the first epoch's order, and the losses."""
        strategy, stage, backend, own = self.strategy, context.stage, self.backend, self._own
        check_selection(chosen, self._task, context.classes)
        lesson = strategy.lesson(stage, _copy(self.weights), chosen)
        if not isinstance(lesson, Lesson):
            raise TypeError(f"lesson must return a Lesson, not {type(lesson).__name__}")
        hooks = Hooks(
            **{name: getattr(strategy, name) for name in _ENGINE_HOOKS if name in self._hooks},
            own_parameters=own,
            kept_optimiser=self._optimiser if self._settings.training.keep_optimiser else None,
        )
        engine, positions, _ = backend.prepared(chosen)
        training, count = self._settings.training, len(chosen)
        update = None if self._settings.strategy.declared.restarts else self._dataset.update(stage)
        epochs = update.epochs if update else training.epochs
        changes = {"lr": training.lr * update.lr_factor} if update else None
        # Where an epoch is one batch, one order serves all epochs.
        orders = epoch_orders(count, epochs if engine.batch_size else 1, self._seed, stage)
        orders = np.broadcast_to(positions[orders], (epochs, count))
        best, seed = self._best_epoch(context), subseed(self._seed, "dropout", stage)
        with own.training() if own else nullcontext():
            self.weights = backend.train(
                chosen, self.weights, lesson, orders, seed, best, hooks, changes=changes
            )
        if best:
            self.weights = best.state or self.weights
            restore(best.own_parameters)
            backend.steps -= (epochs - best.epochs) * backend.steps_per_epoch(chosen, count)
        return orders[0].copy(), {} if update else engine.losses

    def _best_epoch(self, context: StageContext) -> BestEpoch | None:
        settings, dataset = self._settings, self._dataset
        if not settings.training.best_epoch:
            return None
        sets = [*filter(len, dataset.validation(context.stage, settings.scope, context.step))]
        if not sets:
            return None
        if settings.has_plugin_learner:
            every = sets[0] if len(sets) == 1 else sets[0].joined(sets)
            sets = [every[context.random("validation order").permutation(len(every))]]
        samples, y = [samples_of(each) for each in sets], np.concatenate([s.y for s in sets])

        def logits(state: State) -> np.ndarray:
            found, tasks = np.vstack([each.logits(state) for each in samples]), dataset.tasks
            return found if tasks is None else within_task(found, tasks, tasks[y] + 1)

        return BestEpoch(logits, y, context.balanced, settings.training.patience, self._own)

    def _warm_up(self, offered: Samples) -> None:
        """Compile or load what the trial will use, so that its time measures training alone."""
        if self._warm or not len(offered):
            return
        self._warm, first = True, np.zeros((1, 1), np.int64)
        (one,), _ = sets_of(offered[:1])
        engine = self.backend.engines.for_warming_up(one)
        none = LogitTargets(np.full(engine.logits(self.weights).shape, -np.inf))  # has a kernel
        with suppress(DivergedError):  # the real run will say where
            engine.train(self.weights, Lesson(logit_targets=none), first, seed=0)
        if "importance" in self._settings.strategy.declared.fields:
            engine.importance(self.weights, "loss", first[0], 1)
            if not self._settings.training.on_torch:
                engine.importance(self.weights, "topology", first[0], 1)


def _copy(state: State) -> State:
    return {name: value.copy() for name, value in state.items()}
