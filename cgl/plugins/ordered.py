"""An engine's samples, numbered in the order in which a strategy selected them.

An engine groups its samples by the graph or stage that they come from. A strategy must not need to
know that: row i of its soft targets belongs to the i-th sample that it selected.
"""

from dataclasses import replace

import numpy as np

from cgl.lesson import Engine, Lesson, Quantity, State, Watcher


class InSelectionOrder:
    """`selected[r]` is the position in the selection of the engine's row r."""

    def __init__(self, engine: Engine, selected: np.ndarray) -> None:
        self._engine, self._selected, self._rows = engine, selected, np.argsort(selected)

    def __len__(self) -> int:
        return len(self._engine)

    def subset(self, chosen: np.ndarray) -> "InSelectionOrder":
        rows = np.sort(self._rows[chosen])
        ranks = np.argsort(np.argsort(self._selected[rows], kind="stable"))
        return InSelectionOrder(self._engine.subset(rows), ranks)

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        watch: Watcher | None = None,
    ) -> State:
        return self._engine.train(state, self.for_engine(lesson), self._rows[orders], seed, watch)

    def logits(self, state: State) -> np.ndarray:
        return self._engine.logits(state)[self._rows]

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        return self._engine.importance(state, of, self._rows[order], size)

    def for_engine(self, lesson: Lesson) -> Lesson:
        """Return the lesson with the rows of its soft targets in the engine's order."""
        if not (soft := lesson.soft_targets):
            return lesson
        rows = np.asarray(soft.probabilities)[self._selected]
        return replace(lesson, soft_targets=replace(soft, probabilities=rows))
