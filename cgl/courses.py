"""What each benchmark gives the loop over stages: samples to train on, and exams to sit."""

from collections.abc import Callable, Iterator

import numpy as np

from cgl.benchmarks.nodes import NodeDataset
from cgl.benchmarks.phishing import Dataset
from cgl.lesson import Engine, State
from cgl.node_graphs import Moment, NodeSamples
from cgl.outcome import HELD_OUT, Exam
from cgl.randomness import stream
from cgl.strategies._base import Strategy


def epoch_orders(samples: int, epochs: int, seed: int, stage: int) -> np.ndarray:
    """A shuffle of the samples for each epoch. Both engines follow the same ones."""
    return stream(seed, "order", stage).permuted(np.tile(np.arange(samples), (epochs, 1)), axis=1)


class PhishingCourse:
    """The dataset holds each stage's samples, and a held-out one never changes."""

    def __init__(
        self, dataset: Dataset, strategy: Strategy, ready: Callable[..., Engine], seed: int
    ) -> None:
        self._stages, self._ready, self._seed = dataset.stages, ready, seed
        self._strategy, self._settings = strategy, strategy.settings
        self._engines: dict[tuple[int, str], Engine] = {}
        self.trained: dict[int, np.ndarray] = {}  # the names of each stage's training samples

    def practice(self) -> Engine:
        """Any samples, to warm the engine up on."""
        return self._ready(self._stages[0]["train"])

    def training(self, stage: int, state: State) -> Engine | None:
        """What `stage` trains on, if anything."""
        offered, random = self._stages[stage - 1]["train"], stream(self._seed, "select", stage)
        chosen = self._strategy.select(stage, offered, random)
        if chosen is None:
            return None
        self.trained[stage] = chosen.names
        return self._ready(chosen)

    def validation(self, stage: int) -> list[tuple[Engine, np.ndarray]]:
        """The stage's own validation samples, or all so far for a strategy that trains on all."""
        everything = self._strategy.centres == "all" and self._settings.heldout == "shared"
        sets = [each["val"] for each in self._stages[0 if everything else stage - 1 : stage]]
        return [(self._ready(each), each.y) for each in sets if len(each)]

    def orders(self, stage: int, samples: int) -> tuple[np.ndarray, int]:
        """The order of each epoch, and how many optimiser steps they make."""
        epochs, size = self._settings.epochs, self._settings.batch_size
        orders = epoch_orders(samples, epochs, self._seed, stage)
        return orders, epochs * len(range(0, samples, size))

    def exams(self, stage: int, state: State) -> Iterator[Exam]:
        """Score all that is held out so far."""
        for split in HELD_OUT:
            self._engines[stage, split] = self._ready(self._stages[stage - 1][split])
        for (origin, split), engine in self._engines.items():
            graphs = self._stages[origin - 1][split]
            yield Exam(stage, origin, split, graphs.names, graphs.y, engine.logits(state))


class NodeCourse:
    """The strategy chooses its nodes as it goes, and held-out ones are scored on today's graph."""

    def __init__(
        self, dataset: NodeDataset, strategy: Strategy, ready: Callable[..., Engine], seed: int
    ) -> None:
        self._dataset, self._strategy, self._ready, self._seed = dataset, strategy, ready, seed
        self._context: np.ndarray | None = None
        self.trained: dict[int, np.ndarray] = {}  # the names of each stage's training samples

    def practice(self) -> Engine:
        """Any samples, to warm the engine up on."""
        step = self._dataset.steps[-1]
        width = self._strategy.extra_inputs(self._strategy.settings)
        blank = np.zeros((len(step.label), width), np.float32)
        return self._ready([step.samples(step.trainable()[:1])], blank)

    def training(self, stage: int, state: State) -> Engine | None:
        """What `stage` trains on, if anything."""
        steps, classes = self._dataset.steps, self._dataset.classes
        previous = steps[stage - 2] if stage > 1 else None
        moment = Moment(stage, steps[stage - 1], previous, state, classes, self._seed, self._of)
        self._context = self._strategy.context(moment)
        parts = [part for part in self._strategy.choose(moment) if len(part)]
        if not parts:
            return None
        graphs = [step.graph for step in steps[:stage]]  # a buffer holds nodes trained on before
        rows = [row for part in parts if part.graph in graphs for row in part.nodes]
        self.trained[stage] = self._dataset.names[np.array(rows, np.int64)]
        return self._of(parts)

    def validation(self, stage: int) -> list[tuple[Engine, np.ndarray]]:
        """The validation nodes that the rule for the stage's training nodes selects."""
        dataset, step = self._dataset, self._dataset.steps[stage - 1]
        nodes = np.intersect1d(dataset.held_out(stage, "val"), self._strategy.in_scope(step))
        if not len(nodes):
            return []
        blank = np.zeros(len(nodes))
        return [(self._of([NodeSamples(step.graph, nodes, blank, blank)]), dataset.label[nodes])]

    def orders(self, stage: int, samples: int) -> tuple[np.ndarray, int]:
        """An epoch is one batch, so one order serves them all."""
        epochs = self._strategy.settings.epochs
        return np.broadcast_to(
            epoch_orders(samples, 1, self._seed, stage), (epochs, samples)
        ), epochs

    def exams(self, stage: int, state: State) -> Iterator[Exam]:
        """Score the held-out nodes that are present. Their labels do not reach the engine."""
        dataset = self._dataset
        sets = [dataset.held_out(stage, split) for split in HELD_OUT]
        if len(nodes := np.concatenate(sets)):
            blank = np.zeros(len(nodes))
            samples = NodeSamples(dataset.steps[stage - 1].graph, nodes, blank, blank)
            logits = np.split(self._of([samples]).logits(state), [len(sets[0])])
            for split, chosen, rows in zip(HELD_OUT, sets, logits, strict=True):
                yield Exam.of_nodes(dataset, stage, split, chosen, rows)

    def _of(self, parts: list[NodeSamples]) -> Engine:
        return self._ready(parts, self._context)
