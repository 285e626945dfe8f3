"""A plug-in's classes as the rest of the product uses them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cgl.graphs import Graphs
from cgl.lesson import Engine, Lesson, State
from cgl.node_graphs import Moment, NodeSamples
from cgl.plugins.declaration import Declaration, Kind
from cgl.plugins.ordered import InSelectionOrder
from cgl.plugins.samples import Samples, check, graphs_of, offer, parts_of, positions
from cgl.strategies._base import Strategy

if TYPE_CHECKING:
    from cgl.settings import Settings


class Visible:
    """The settings that a plug-in may read: those that go into the id of its result."""

    def __init__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"settings.{name} does not bear on this plug-in; declare a field of its own in Fields"
        )


def instance(settings: Settings, kind: Kind, *more: Any) -> Any:
    """A new object of the plug-in that the field `kind` names."""
    from cgl.plugins.registry import class_of  # imports torch, which reports do without

    declared = settings.plugged()[kind]
    hidden = settings.idle_fields() | {"protocol", "dataset"}
    shown = set(declared.fields) if kind == "reader" else None
    return class_of(declared)(Visible(settings.model_dump(include=shown, exclude=hidden)), *more)


def strategy_type(declared: Declaration) -> type[Strategy]:
    """The class that stands for a plug-in strategy. Only making an object of it needs the code."""
    traits = declared.model_dump(include={"centres", "restarts"})
    traits |= {"fields": tuple(declared.fields), "version": declared.version}
    return type(declared.name, (_Plugged,), traits)


class _Plugged(Strategy):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._own = instance(settings, "strategy")
        self._classes, self._positions = 2, np.empty(0, np.int64)

    @classmethod
    def needs_torch(cls, settings: Settings) -> str:
        has_penalty = settings.plugged()["strategy"].has_penalty
        return f"{settings.strategy} has a penalty, which needs autograd" * has_penalty

    def select(self, stage: int, offered: Graphs, random: np.random.Generator) -> Graphs | None:
        return graphs_of(self._selected(stage, offered, random))

    def choose(self, moment: Moment) -> list[NodeSamples]:
        self._classes = moment.classes
        (offered,) = super().choose(moment)
        return parts_of(self._selected(moment.stage, offered, moment.random("select")))

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        ordered = InSelectionOrder(samples, self._positions)
        if not isinstance(lesson := self._own.lesson(stage, _copy(state), ordered), Lesson):
            raise TypeError(f"lesson must return a Lesson, not {type(lesson).__name__}")
        lesson = ordered.for_engine(lesson.checked(state, len(samples), self._classes))
        has_penalty = self.needs_torch(self.settings)
        return replace(lesson, penalty=self._own.penalty) if has_penalty else lesson

    def remember(self, state: State, samples: Engine, order: np.ndarray) -> None:
        ordered = InSelectionOrder(samples, self._positions)
        self._own.remember(_copy(state), ordered, self._positions[order])

    def kept(self) -> int:
        return int(self._own.kept())

    def _selected(self, stage: int, offered: Any, random: np.random.Generator) -> Samples:
        if not isinstance(chosen := self._own.select(stage, offer(offered), random), Samples):
            raise TypeError(f"select must return Samples, not {type(chosen).__name__}")
        check(chosen, self._classes)
        self._positions = positions(chosen)
        return chosen


def _copy(state: State) -> State:
    return {name: value.copy() for name, value in state.items()}
