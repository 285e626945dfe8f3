"""ContinualGNN."""

from typing import Any, Literal

import numpy as np
from scipy.special import expit, log_softmax

from cgl import api
from cgl.strategies._quotas import class_quotas


class ContinualGNN(api.Strategy):
    """From "Streaming graph neural networks via continual learning" (Wang et al., 2020).

    Trains on the changed nodes, on those that the change affects most, and on a memory. The loss is
    L + λ/2 Σ_i F_i (θ_i − θ^last_i)², where F is the squared gradient of L on the memory and has
    the shape of the weights.

    Fields:
        continualgnn_detect: `bfs` spreads the changed nodes' shifts over two hops, and `simple`
            ranks every training node by its own shift.
        continualgnn_ratio: The share of the candidates that count as affected.
        continualgnn_memory: How many nodes the memory holds.
        memory_budget: Hold this many for each class so far instead, shared out by class size.
        continualgnn_lambda: λ.
        continualgnn_p: Scales a node's chance to enter a full memory.
        continualgnn_alpha: Raises that chance for a node among other classes.
    """

    name = "continualgnn"
    display_name = "ContinualGNN"
    sample_kinds = ("node",)
    needs_shared_graph = "it follows changes through one shared graph, and samples there are apart"
    memory_field = "continualgnn_memory"

    class Fields(api.MemoryFields):
        continualgnn_detect: Literal["bfs", "simple"] = "bfs"
        continualgnn_ratio: float = api.Field(0.8, ge=0, le=1)
        continualgnn_memory: int = api.Field(250, ge=0)
        continualgnn_lambda: float = api.Field(80.0, ge=0)
        continualgnn_p: float = api.Field(1.0, ge=0)
        continualgnn_alpha: float = api.Field(0.0, ge=0)

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.memory = self._offered = np.empty(0, np.int64)  # nodes, and the class of each offer
        self.pull: api.Pull | None = None

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        context, nodes = self.stage_context, offered.nodes
        if not len(nodes) or (step := context.step) is None:
            return offered
        memory = self.memory = step.trainable(self.memory)
        if len(self._offered):  # the weights have been trained
            nodes = np.union1d(nodes, self.affected(step, nodes))
            old = memory if len(memory) else step.trainable(np.arange(step.first_new))
            self.pull = self._anchor(context.nodes(old))
        self._offer(step, np.setdiff1d(nodes, memory), context.random("memory"))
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

    def _anchor(self, old: api.Samples) -> api.Pull | None:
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

    def _offer(self, step: api.Step, nodes: np.ndarray, random: np.random.Generator) -> None:
        """Reservoir sampling within each class, whose quota follows its share of all offers."""
        settings = self.settings
        self._offered = np.append(self._offered, step.label[nodes])
        counts, budget = np.bincount(self._offered), settings.memory_budget
        size = settings.continualgnn_memory if budget < 0 else budget * np.count_nonzero(counts)
        if not size:
            return
        quotas = class_quotas(counts, size / counts.sum())
        kept = []
        for label in np.flatnonzero(quotas):
            held, new = (
                random.permutation(n[step.label[n] == label]) for n in (self.memory, nodes)
            )
            slots = np.concatenate([held, new])[: quotas[label]]
            rest = new[max(quotas[label] - len(held), 0) :]
            boost = 1 + settings.continualgnn_alpha * expit(10 * _discord(step, rest) - 5)
            chance = settings.continualgnn_p * quotas[label] / counts[label] * boost
            for node in rest[random.random(len(rest)) < chance]:
                slots[random.integers(len(slots))] = node
            kept.append(slots)
        self.memory = np.sort(np.concatenate(kept))


def _discord(step: api.Step, nodes: np.ndarray) -> np.ndarray:
    """The share of another class among the training nodes around each node, itself included."""
    links = step.graph.adjacency[nodes].tocoo()
    around, owner = step.label[links.col], links.row
    known = around >= 0
    other = known & (around != step.label[nodes][owner])
    return np.bincount(owner, other, len(nodes)) / np.bincount(owner, known, len(nodes))
