"""What a strategy can say about a stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cgl.lesson import Engine, Lesson, Pull, Quantity, State

if TYPE_CHECKING:
    from cgl.benchmarks.selection import Centres
    from cgl.graphs import Graphs
    from cgl.node_graphs import Moment, NodeSamples, Step
    from cgl.settings import Settings


class Strategy:
    """Says which samples, which starting weights and which loss terms. One object, one trial."""

    version: ClassVar[int] = 1  # raised by a change that alters results
    fields: ClassVar[tuple[str, ...]] = ()  # the settings that only some strategies read
    centres: ClassVar[Centres] = "new"
    restarts: ClassVar[bool] = False  # whether each stage starts from fresh weights
    refuses: ClassVar[dict[str, str]] = {}  # why it makes no sense on a benchmark

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @classmethod
    def idle(cls, settings: Settings) -> set[str]:
        """Those of its `fields` that the others switch off."""
        return set()

    @classmethod
    def needs_torch(cls, settings: Settings) -> str:
        """Why the compiled kernels cannot serve it, or nothing if they can."""
        return ""

    @classmethod
    def extra_inputs(cls, settings: Settings) -> int:
        """The width of `context`."""
        return 0

    def select(self, stage: int, offered: Graphs, random: np.random.Generator) -> Graphs | None:
        """On the phishing benchmark, what the stage trains on, if anything."""
        return offered

    def choose(self, moment: Moment) -> list[NodeSamples]:
        """On the node benchmark, what the step trains on. With no sample, it trains nothing."""
        return [moment.step.samples(self.current(moment))]

    def current(self, moment: Moment) -> np.ndarray:
        """The training nodes that are the step's own, before any replay."""
        return moment.step.trainable(self.in_scope(moment.step))

    def in_scope(self, step: Step) -> np.ndarray:
        """The nodes of any split that `centres` and the field `train_nodes` select."""
        scope = self.settings.train_nodes
        if self.centres == "all":
            scope = "all"
        elif self.centres == "reappearing" and scope == "new":
            scope = "touched"
        return step.in_scope(scope, self.settings.region_hops)

    def context(self, moment: Moment) -> np.ndarray | None:
        """On the node benchmark, further inputs of the classifier: a row for each node so far."""
        return None

    def kept(self) -> int:
        """How many samples it holds beside those that it trains on."""
        return 0

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        """The extra loss terms of `stage` (from 1), which starts from `state`."""
        return Lesson()

    def remember(self, state: State, samples: Engine, order: np.ndarray) -> None:
        """Look back on the stage just trained, before the next. `order` shuffles its samples."""


class Anchored(Strategy):
    """Pulls each weight towards its value after every past stage, as hard as it mattered there."""

    pull: Pull | None = None

    def strengths(self) -> dict[Quantity, float]:
        """The weight of each kind of importance."""
        raise NotImplementedError

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        return Lesson(pull=self.pull)

    def remember(self, state: State, samples: Engine, order: np.ndarray) -> None:
        size = self.settings.importance_size
        for quantity, strength in self.strengths().items():
            if strength > 0:
                importance = samples.importance(state, quantity, order, size)
                pull = Pull({name: strength * each for name, each in importance.items()}, state)
                self.pull = pull if self.pull is None else self.pull + pull


class Reference(Strategy):
    """A row to judge the others by, with no GNN. It gets the samples that retraining does."""

    centres = "all"

    def estimator(self, seed: int) -> Any:
        """A new scikit-learn classifier. Import it here: reports need not pay for that."""
        raise NotImplementedError
