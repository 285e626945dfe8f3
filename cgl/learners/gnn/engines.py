"""The engines of one trial."""

import copy
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np
import torch

from cgl.api.terms import State
from cgl.engines.blocks import is_stock
from cgl.engines.interface import Engine
from cgl.engines.model_pool import ModelPool
from cgl.graphs.sample_set import SampleSet
from cgl.learners.gnn.models import build_model, edge_width, initial_state
from cgl.models import seeded
from cgl.models.stacked import Stacked
from cgl.settings import Settings
from cgl.tasks.base import EngineInputs

if TYPE_CHECKING:
    from torch import nn

    from cgl.engines.compiled.layout import Layout


class Engines:
    """Makes the engines of one trial, which share its models.

    Args:
        settings: With the engine settled.
        features: The width of the input.
        classes: The width of the logits.
        device: Where torch computes.
        extra: How many further inputs the classifier has.
        tasks: The task of each class, if a sample's loss runs over its own task's classes alone.
        example: As `Dataset.example`.
        classes_are_new: As the `Dataset` has it.
    """

    def __init__(
        self,
        settings: Settings,
        features: int,
        classes: int,
        device: str = "cpu",
        extra: int = 0,
        tasks: np.ndarray | None = None,
        example: SampleSet | None = None,
        classes_are_new: bool = False,
    ) -> None:
        self._settings = settings
        self._sizes: tuple[int, int] = features, classes
        self._device, self._extra, self._tasks = device, extra, tasks
        self._shaping: tuple[int, SampleSet | None, bool] = extra, example, classes_are_new
        self._edge_width = edge_width(settings, example)
        self._on_torch = settings.training.on_torch  # also once the model has outgrown the kernels

    def initial_state(self, seed: int) -> State:
        """Fresh weights."""
        features, classes = self._sizes
        return initial_state(self._settings, features, classes, seed, *self._shaping)

    def of(
        self, sets: Sequence[SampleSet], extra: np.ndarray | None = None, in_torch: bool = False
    ) -> Engine:
        """The engine of these sets of samples, with a row of `extra` for each sample."""
        settings = self._settings
        assert settings.network
        inputs = EngineInputs(settings.network, sets, extra, self._tasks, self._edge_width)
        if self._on_torch or in_torch:
            return settings.task.torch_engine(self.models, inputs)
        on_torch = partial(self.of, sets, extra, in_torch=True)
        return settings.task.compiled_engine(self._layout, inputs, on_torch)

    def with_training(self, changes: dict[str, float]) -> "Engines":
        """The engines of the same models, with other values for some of the training's fields."""
        other = copy.copy(self)
        training = self._settings.training
        changed = training.parse(training.model_dump() | changes)
        other._settings = self._settings.with_training(changed)
        if training.on_torch or "models" in vars(self):
            other.models = self.models
        return other

    def follow(self, model: "nn.Module") -> None:
        """Make later engines for the model as a strategy has changed it."""
        if self._settings.training.on_torch:
            return
        from cgl.engines.compiled.layout import Layout

        self._on_torch = True
        if (
            is_stock(model)
            and not model.columns
            and all(p.requires_grad for p in model.parameters())
        ):
            self._layout, self._on_torch = Layout(model), False

    def parameters(self, state: State) -> int:
        """How many weights a model of this state has, frozen ones included."""
        if not self._on_torch:
            return sum(state[name].size for name in self._layout.parameters)
        with self.models.loaded(state) as model:
            return sum(each.numel() for each in model.parameters())

    def for_warming_up(self, samples: SampleSet) -> Engine:
        """The engine of one set, with zeros for any further inputs."""
        extra = np.zeros((len(samples), self._extra), np.float32) if self._extra else None
        return self.of([samples], extra)

    def _new_model(self) -> "nn.Module":
        features, classes = self._sizes
        return build_model(self._settings, features, classes, *self._shaping)

    @cached_property
    def models(self) -> ModelPool:
        """The torch models. Engines first need them at different times, so they shift no draw."""
        with torch.random.fork_rng(devices=[]):
            model = self._new_model()
        return ModelPool(model, self._device, lean="gnn" not in self._settings.plugins)

    @cached_property
    def _layout(self) -> "Layout":
        # Numba takes a second and 100 MB to import, which a torch trial can do without.
        from cgl.engines.compiled.layout import Layout

        with seeded(0):
            return Layout(cast(Stacked, self._new_model()))
