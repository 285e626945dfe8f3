"""Engines train a model on one set of samples: `torch` anywhere, `compiled` on CPU kernels."""

import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cgl.api.engine import Engine
from cgl.api.terms import State
from cgl.data.graphs import Graphs
from cgl.engines.graph_batches import GraphEngine
from cgl.engines.graphed import GraphedEngine
from cgl.engines.model_pool import ModelPool
from cgl.engines.node_batches import NodeEngine, is_sampled
from cgl.errors import InputError
from cgl.models import build_model, initial_state
from cgl.settings import Settings
from cgl.settings.trial import ModelAndTraining


class Engines:
    """Makes the engines of one trial, which share its models.

    Args:
        settings: With the engine settled.
        features: The width of the input.
        classes: The width of the logits.
        device: Where torch computes.
        extra: How many further inputs the classifier has.
        tasks: The task of each class, if a sample's loss runs over its own task's classes alone.
    """

    def __init__(
        self,
        settings: Settings,
        features: int,
        classes: int,
        device: str = "cpu",
        extra: int = 0,
        tasks: np.ndarray | None = None,
    ) -> None:
        self._settings = settings
        self._sizes, self._device, self._extra, self._tasks = (
            (features, classes),
            device,
            extra,
            tasks,
        )

    def initial_state(self, seed: int) -> State:
        """Fresh weights."""
        return initial_state(self._settings, *self._sizes, seed, self._extra)

    def of(
        self, sets: list[Any], extra: np.ndarray | None = None, in_torch: bool = False
    ) -> Engine:
        """The engine of these sets of samples, with a row of `extra` for each sample."""
        settings = self._settings
        if settings.benchmark.samples_are_nodes:
            on_torch = partial(self._nodes_on_torch, sets, extra)
            if settings.training.on_torch or in_torch:
                return on_torch()
            if is_sampled(settings, sets):
                raise InputError(
                    "this stage has a graph of more edges than sample_above, though the data of "
                    "seed 0 have none, and only torch can sample: use engine=torch"
                )
            from cgl.engines.compiled.nodes import CompiledNodeEngine

            return CompiledNodeEngine(self._layout, settings, sets, extra, self._tasks, on_torch)
        if settings.training.on_torch or in_torch:
            kind = GraphedEngine if settings.training.engine == "graphed" else GraphEngine
            return kind(self.models, settings, Graphs.joined(sets), extra)
        from cgl.engines.compiled import CompiledEngine

        return CompiledEngine(self._compiled, settings, Graphs.joined(sets))

    def with_training(self, changes: dict[str, float]) -> "Engines":
        """The engines of the same models, with other values for some of the training's fields."""
        other = copy.copy(self)
        training = self._settings.training
        changed = training.parse(training.model_dump() | changes)
        network = ModelAndTraining(self._settings.model, changed)
        other._settings = replace(self._settings, network=network)
        if training.on_torch:
            other.models = self.models
        return other

    def parameters(self, state: State) -> int:
        """How many weights a model of this state has, frozen ones included."""
        if not self._settings.training.on_torch:
            return sum(state[name].size for name in self._layout.parameters)
        with self.models.loaded(state) as model:
            return sum(each.numel() for each in model.parameters())

    def for_warming_up(self, samples: Any) -> Engine:
        """The engine of one set, with zeros for any further inputs."""
        extra = np.zeros((len(samples), self._extra), np.float32) if self._extra else None
        return self.of([samples], extra)

    @cached_property
    def models(self) -> ModelPool:
        """The torch models."""
        model = build_model(self._settings, *self._sizes, self._extra)
        return ModelPool(model, self._device, lean=not self._settings.model_plugin)

    def _nodes_on_torch(self, sets: list[Any], extra: np.ndarray | None) -> Engine:
        return NodeEngine(self.models, self._settings, sets, extra, self._tasks)

    @cached_property
    def _layout(self) -> Any:
        if not self._settings.benchmark.samples_are_nodes:
            return self._compiled.layout
        from cgl.engines.compiled.nodes import WeightLayout

        return WeightLayout(self.initial_state(0), self._settings.model)

    @cached_property
    def _compiled(self) -> Any:
        # Numba takes a second and 100 MB to import, which a torch trial can do without.
        from cgl.engines.compiled import CompiledModel

        return CompiledModel(self._settings, self.initial_state(0), self._sizes[1])
