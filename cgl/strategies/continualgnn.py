"""ContinualGNN."""

from typing import Literal

import numpy as np
from scipy.special import expit, log_softmax

from cgl import api
from cgl.strategies._quotas import class_quotas


class ContinualGNN(api.Strategy):
    """From "Streaming graph neural networks via continual learning" (Wang et al., 2020).

    Trains on the changed nodes, on those that the change affects most, and on a memory. The loss is
    L + λ/2 Σ_i F_i (θ_i − θ^last_i)², where F is the squared gradient of L on the memory and has
    the shape of the weights.

    A node's shift is the L1 distance between its log-probabilities on the last snapshot and on this
    one, where a new node counts as having had no edge. Each class has at least one place in the
    memory. Unlike the public code, it never reads the label of a held-out neighbour.

    Fields:
        continualgnn_detect: `bfs` spreads the changed nodes' shifts over two hops, and `simple`
            ranks every training node by its own shift.
        continualgnn_ratio: The share of the candidates that count as affected.
        memory_budget: How many nodes the memory holds, for each of what `memory_per` names. All
            places are then shared among the classes by their size.
        continualgnn_lambda: λ.
        continualgnn_p: Scales a node's chance to enter a full memory.
        continualgnn_alpha: Raises that chance for a node among other classes.
    """

    name = "continualgnn"
    display_name = "ContinualGNN"
    sample_kinds = ("node",)
    needs_shared_graph = "it follows changes through one shared graph, and samples there are apart"

    class Fields(api.Memory.Fields):
        memory_budget: int = api.Field(250, ge=0)
        memory_per: api.MemoryPer = "total"
        continualgnn_detect: Literal["bfs", "simple"] = "bfs"
        continualgnn_ratio: float = api.Field(0.8, ge=0, le=1)
        continualgnn_lambda: float = api.strength(80.0, 1, 1000)
        continualgnn_p: float = api.Field(1.0, ge=0)
        continualgnn_alpha: float = api.Field(0.0, ge=0)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)
        self.memory.store(nodes=np.empty(0, np.int64))  # they are read from the current graph
        self._offers = np.empty((2, 0), np.int32)  # a column (class, stage) for each node offered
        self.pull: api.Pull | None = None

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        context, step, nodes = self.stage_context, self.stage_context.step, offered.nodes
        if not len(nodes) or step is None:
            return offered
        memory = step.trainable(self.memory.columns["nodes"])
        if self._offers.size:  # the weights have been trained
            nodes = np.union1d(nodes, self.affected(step, nodes))
            old = memory if len(memory) else step.trainable(np.arange(step.first_new))
            self.pull = self._penalty(context.nodes(old))
        self._replace_memory(self._refilled(step, memory, np.setdiff1d(nodes, memory)))
        chosen = context.nodes(np.union1d(nodes, memory))
        return chosen.class_balanced() if context.balanced else chosen

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        return api.Lesson(pull=self.pull)

    def affected(self, step: api.Step, changed: np.ndarray) -> np.ndarray:
        """Return the training nodes whose predictions the stage's changes move most."""
        graph = step.graph
        if self.settings.continualgnn_detect == "simple":
            candidates, count = step.trainable(), len(changed)
            score = self._shift(step, candidates)
        else:
            candidates = graph.within(2, changed)
            shift = np.zeros(len(step.label))
            shift[changed] = self._shift(step, changed)
            score, count = graph.mean_around(graph.mean_around(shift))[candidates], len(candidates)
        top = np.argsort(-score, kind="stable")[: int(self.settings.continualgnn_ratio * count)]
        return step.trainable(candidates[top])

    def _penalty(self, old: api.Samples) -> api.Pull | None:
        if not (len(old) and self.settings.continualgnn_lambda):
            return None
        state, half = self.stage_context.state, self.settings.continualgnn_lambda / 2
        fisher = old.importance(state, "loss", np.arange(len(old)))
        return api.Pull({name: half * each for name, each in fisher.items()}, state)

    def _shift(self, step: api.Step, nodes: np.ndarray) -> np.ndarray:
        """How far the stage moves each node's log-probabilities. A new node had no edge before."""
        context = self.stage_context
        old, new = np.split(nodes, [np.searchsorted(nodes, step.first_new)])
        alone = context.make_samples(step.graph.x[new], step.label[new])
        before = (context.nodes(old, context.previous) + alone).logits(context.state)
        known = np.isfinite(before[0])
        after = context.nodes(nodes).logits(context.state)
        now, then = (log_softmax(z[:, known], axis=1) for z in (after, before))
        return np.abs(now - then).sum(axis=1)

    def _replace_memory(self, nodes: np.ndarray) -> None:
        context, memory = self.stage_context, self.memory
        new = np.setdiff1d(nodes, memory.columns["nodes"])
        memory.keep(np.isin(memory.columns["nodes"], nodes))
        memory.admit(context.stage, context.nodes(new))
        memory.store(nodes=new)
        memory.keep(np.argsort(memory.columns["nodes"]))

    def _refilled(self, step: api.Step, memory: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Reservoir sampling within each class, whose quota follows its share of all offers."""
        settings, context = self.settings, self.stage_context
        offers = np.stack([step.label[nodes], np.full(len(nodes), context.stage)], dtype=np.int32)
        self._offers = np.hstack([self._offers, offers])
        labels, stages = self._offers
        counts, size = np.bincount(labels), self.memory.places(labels, stages)
        if not size:
            return memory
        random = context.random("memory")
        quotas = class_quotas(counts, size / counts.sum())
        kept = []
        for label in np.flatnonzero(quotas):
            held, new = (random.permutation(n[step.label[n] == label]) for n in (memory, nodes))
            slots = np.concatenate([held, new])[: quotas[label]]
            rest = new[max(quotas[label] - len(held), 0) :]
            unlike = _share_of_other_classes(step, rest)
            boost = 1 + settings.continualgnn_alpha * expit(10 * unlike - 5)
            chance = settings.continualgnn_p * quotas[label] / counts[label] * boost
            for node in rest[random.random(len(rest)) < chance]:
                slots[random.integers(len(slots))] = node
            kept.append(slots)
        return np.concatenate(kept)


def _share_of_other_classes(step: api.Step, nodes: np.ndarray) -> np.ndarray:
    """The share of other classes among the training nodes around each node, itself included."""
    links = step.graph.adjacency[nodes].tocoo()
    around, owner = step.label[links.col], links.row
    known = around >= 0
    other = known & (around != step.label[nodes][owner])
    return np.bincount(owner, other, len(nodes)) / np.bincount(owner, known, len(nodes))
