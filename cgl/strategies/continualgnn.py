"""ContinualGNN (Wang, Song, Wu and Wang, 2020)."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import expit, log_softmax

from cgl.data.network import UNLABELLED
from cgl.graphs import spans
from cgl.lesson import Engine, Lesson, Pull, State
from cgl.node_graphs import Moment, NodeGraph, NodeSamples, Step
from cgl.quotas import class_quotas
from cgl.strategies._base import Strategy

if TYPE_CHECKING:
    from cgl.settings import Settings


class ContinualGNN(Strategy):
    """Trains on the changed nodes, those that the change affects most, and a memory.

    The loss is L + λ/2 Σ_i F_i (θ_i − θ^last_i)², with F the squared gradient of L on the memory.
    """

    fields = tuple(
        f"continualgnn_{name}" for name in ("detect", "ratio", "memory", "lambda", "p", "alpha")
    )
    refuses: ClassVar = {
        "phishing": "it follows changes through one shared graph, and samples there are apart"
    }

    def __init__(self, settings: "Settings") -> None:
        super().__init__(settings)
        self._memory = self._offered = np.empty(0, np.int64)  # nodes, and the class of each offer
        self._pull: Pull | None = None

    def choose(self, moment: Moment) -> list[NodeSamples]:
        step, nodes = moment.step, self.current(moment)
        if not len(nodes):
            return []
        memory = self._memory = step.trainable(self._memory)
        if len(self._offered):  # the weights have been trained
            nodes = np.union1d(nodes, self._affected(moment, nodes))
            old = memory if len(memory) else step.trainable(np.arange(step.first_new))
            self._pull = self._anchor(moment, old)
        self._offer(step, np.setdiff1d(nodes, memory), moment.random("memory"))
        return [step.samples(np.union1d(nodes, memory))]

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        return Lesson(pull=self._pull)

    def _anchor(self, moment: Moment, old: np.ndarray) -> Pull | None:
        if not (len(old) and self.settings.continualgnn_lambda):
            return None
        engine, every = moment.ready([moment.step.samples(old)]), np.arange(len(old))
        fisher = engine.importance(moment.state, "loss", every, len(old))
        half = self.settings.continualgnn_lambda / 2
        return Pull({name: half * each for name, each in fisher.items()}, moment.state)

    def _affected(self, moment: Moment, changed: np.ndarray) -> np.ndarray:
        step, graph = moment.step, moment.step.graph
        if self.settings.continualgnn_detect == "simple":
            candidates, count = step.trainable(), len(changed)
            score = _shift(moment, candidates)
        else:
            candidates = graph.within(2, changed)
            shift = np.zeros(len(step.label))
            shift[changed] = _shift(moment, changed)
            score, count = graph.mean_around(graph.mean_around(shift))[candidates], len(candidates)
        top = np.argsort(-score, kind="stable")[: int(self.settings.continualgnn_ratio * count)]
        return step.trainable(candidates[top])

    def _offer(self, step: Step, nodes: np.ndarray, random: np.random.Generator) -> None:
        """Reservoir sampling within each class, whose quota follows its share of all offers."""
        settings = self.settings
        self._offered = np.append(self._offered, step.label[nodes])
        if not settings.continualgnn_memory:
            return
        counts = np.bincount(self._offered)
        quotas = class_quotas(counts, min(1, settings.continualgnn_memory / counts.sum()))
        kept = []
        for label in np.flatnonzero(quotas):
            held, new = (
                random.permutation(n[step.label[n] == label]) for n in (self._memory, nodes)
            )
            slots = np.concatenate([held, new])[: quotas[label]]
            rest = new[max(quotas[label] - len(held), 0) :]
            boost = 1 + settings.continualgnn_alpha * expit(10 * _discord(step, rest) - 5)
            chance = settings.continualgnn_p * quotas[label] / counts[label] * boost
            for node in rest[random.random(len(rest)) < chance]:
                slots[random.integers(len(slots))] = node
            kept.append(slots)
        self._memory = np.sort(np.concatenate(kept))


def _shift(moment: Moment, nodes: np.ndarray) -> np.ndarray:
    """How far the step moves each node's log-probabilities. A new node had no edge before."""
    step, previous = moment.step, moment.previous
    assert previous is not None
    old, new = np.split(nodes, [np.searchsorted(nodes, step.first_new)])
    alone = moment.logits(NodeGraph.lone(step.graph.x[new]), np.arange(len(new)))
    before = np.vstack([moment.logits(previous.graph, old), alone])
    known = np.isfinite(before[0])
    now, then = (
        log_softmax(z[:, known], axis=1) for z in (moment.logits(step.graph, nodes), before)
    )
    return np.abs(now - then).sum(axis=1)


def _discord(step: Step, nodes: np.ndarray) -> np.ndarray:
    """The share of another class among the training nodes around each node, itself included."""
    entries, owner = spans(step.graph.adjacency.indptr, nodes)
    around = step.label[step.graph.adjacency.indices[entries]]
    known = around != UNLABELLED
    other = known & (around != step.label[nodes][owner])
    return np.bincount(owner, other, len(nodes)) / np.bincount(owner, known, len(nodes))
