"""Gradient episodic memory (Lopez-Paz and Ranzato, 2017)."""

from typing import TYPE_CHECKING

import numpy as np

from cgl.lesson import Engine, Guard, Lesson, State
from cgl.strategies._base import Strategy

if TYPE_CHECKING:
    from cgl.settings import Settings


class GEM(Strategy):
    """Keeps some samples of each stage, on that stage's graph, and takes no step against them."""

    fields = ("gem_memory", "gem_margin")
    _memories: tuple[Engine, ...] = ()

    @classmethod
    def needs_torch(cls, settings: "Settings") -> str:
        return "gem turns gradients, which the compiled kernels cannot"

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        if not self._memories:
            return Lesson()
        return Lesson(guard=Guard(list(self._memories), self.settings.gem_margin))

    def remember(self, state: State, samples: Engine, order: np.ndarray) -> None:
        self._memories += (samples.subset(order[: self.settings.gem_memory]),)

    def kept(self) -> int:
        return sum(map(len, self._memories))
