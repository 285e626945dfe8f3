"""Runs the GNN of one trial on `Samples`."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from cgl.api.backend import Prepared
from cgl.api.samples import Samples, sets_of, without_labels
from cgl.api.strategy import Strategy
from cgl.api.terms import Lesson, State
from cgl.common.errors import InputError
from cgl.engines.interface import Hooks, Watcher
from cgl.learners.base import check_selection
from cgl.learners.gnn.engines import Engines
from cgl.learners.gnn.models import build_model
from cgl.learners.gnn.sharing import SharedTraining, TrainingStore, may_share
from cgl.models.network import Network
from cgl.settings import Settings
from cgl.tasks.dataset import Dataset


class GNNBackend:
    """Prepares samples for an engine on first use, and keeps that for as long as they live."""

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        strategy: Strategy,
        device: str,
        store: TrainingStore | None = None,
    ) -> None:
        self._settings, self._strategy = settings, strategy
        self._sizes = dataset.features, dataset.classes
        self._extra = int(strategy.extra_input_width())
        self._shaping, tasks = (dataset.example, dataset.classes_are_new), dataset.tasks
        self.engines = Engines(settings, *self._sizes, device, self._extra, tasks, *self._shaping)
        self.steps = 0  # of the optimiser, so far
        self.own_optimiser: str | None = None  # as `StageOptimiser.own_classes` last gave it
        self._prepared: WeakKeyDictionary[Samples, dict[bool, tuple[bytes, Prepared]]]
        self._prepared = WeakKeyDictionary()
        self._shared: SharedTraining | None = None
        if store is not None and may_share(settings):
            problem = self._sizes, dataset.tasks, device
            self._shared = SharedTraining(store, settings, problem)

    @property
    def seconds_saved(self) -> float:
        """How much longer its training so far would have taken without other trials' work."""
        return self._shared.seconds_saved if self._shared else 0.0

    def forget_extra_inputs(self) -> None:
        """Forget the further inputs of the classifier, which change from stage to stage."""
        if self._extra:
            self._prepared.clear()

    def follow(self, model: Network) -> None:
        """Take note that a strategy has changed the model."""
        self.engines.follow(model)
        if not self._settings.training.on_torch:  # compiled engines are made for one size
            self._prepared.clear()

    def prepared(self, samples: Samples, in_torch: bool = False) -> Prepared:
        """The samples in the trial's engine, or in the `torch` engine."""
        if not len(samples):
            raise ValueError("there are no samples to run the model on")
        in_torch = in_torch or self._settings.training.on_torch
        known = self._prepared.setdefault(samples, {})
        content = samples.labels.tobytes() + samples.weights.tobytes()  # both can be edited
        if in_torch not in known or known[in_torch][0] != content:
            known[in_torch] = content, self._prepare(samples, self.engines, in_torch)
        return known[in_torch][1]

    def train(
        self,
        samples: Samples,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        watch: Watcher | None = None,
        hooks: Hooks | None = None,
        *,
        changes: dict[str, float] | None = None,
    ) -> State:
        """As `Engine.train`, with rows and `orders` that follow the order of `samples`."""
        check_selection(samples, self._settings.task, self._sizes[1])
        engine, positions, rows = self.prepared(samples)
        if changes:
            engine = self._prepare(samples, self.engines.with_training(changes)).engine
        lesson = lesson.checked(state, len(samples), self._sizes[1]).reordered(positions)
        orders, hooks = np.asarray(orders), (hooks or Hooks())._replace(positions=positions)
        if orders.strides[0]:
            orders = rows[orders]
        else:  # one order that stands for all epochs, which need not be written out
            orders = np.broadcast_to(rows[orders[0]], orders.shape)
        self.steps += len(orders) * self.steps_per_epoch(samples, orders.shape[1])
        if self._shared and not watch:
            content = sets_of(samples)[0], changes or None
            return self._shared.train(engine, content, state, lesson, orders, seed, hooks)
        state = engine.train(state, lesson, orders, seed, watch, hooks)
        if hooks.make_optimiser or hooks.make_schedule:
            self.own_optimiser = engine.own_optimiser
        return state

    def steps_per_epoch(self, samples: Samples, count: int) -> int:
        """How many steps `count` of these samples take."""
        return len(range(0, count, self.prepared(samples).engine.batch_size or count))

    def new_model(self, changes: dict[str, Any]) -> Network:
        """A fresh model of the trial's GNN, with these fields changed."""
        settings = self._settings.changed(**changes)
        model = build_model(settings, *self._sizes, 0, *self._shaping)
        if not isinstance(model, Network):
            raise InputError(
                f"{settings.strategy.name} builds on node embeddings, and {settings.model.gnn} "
                "gives logits; give that model a forward(x, edge_index)"
            )
        return model

    def _prepare(self, samples: Samples, engines: Engines, in_torch: bool = False) -> Prepared:
        sets, positions = sets_of(samples)
        extra = self._extra_inputs(samples)[positions] if self._extra else None
        return Prepared(engines.of(sets, extra, in_torch), positions, np.argsort(positions))

    def _extra_inputs(self, samples: Samples) -> np.ndarray:
        extra = np.asarray(self._strategy.extra_inputs(without_labels(samples)), np.float32)
        if extra.shape != (len(samples), self._extra):
            raise ValueError(
                f"extra_inputs returned the shape {extra.shape}, for {len(samples)} samples and "
                f"an extra_input_width of {self._extra}"
            )
        return extra
