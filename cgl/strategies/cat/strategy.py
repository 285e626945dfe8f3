"""Condense and train."""

from importlib import import_module
from typing import Literal

import numpy as np

from cgl import api
from cgl.strategies._fields import only


class CaT(api.Strategy):
    """From "CaT: balanced continual graph learning with graph condensation" (Liu, Qiu and Huang,
    2023).

    Before a stage trains, its nodes are condensed into a [budget, features] matrix X̃ with no
    edges. X̃ minimises Σ_c ‖mean_c f(ÂX) − mean_c f(X̃)‖² for random encoders f(X) = ReLU(XW), whose
    outputs are scaled to length 1. The loss is L, on the condensed nodes of all stages so far.

    The paper's classes never come back. Where condensed nodes compete with new real ones for their
    places, they join them, with the weight of the nodes that they stand for, and are condensed
    again.

    Checked against:
        superallen13/CaT-CGL 43d6fcf, on Cora. From the same start and encoders, five steps of
        condensing and five epochs at each of three stages leave the condensed features within 6e-6
        of theirs, and the weights within 2e-5. Over ten seeds ours has an ACC of 82.4 ± 4.5, and
        theirs 83.9 ± 3.0. We follow the code. It keeps one Adam and has no class weights, which
        here takes `keep_optimiser = true` and `balance = "none"`. Unlike there, a class never gets
        more condensed nodes than it has real ones.

    Fields:
        memory_budget: How many condensed nodes it holds, for each of what `memory_per` names.
        cat_split: With `share`, a stage's classes divide their places by their size, as in the
            authors' code. `equal` gives each class equally many. Every class gets at least one.
        cat_steps: The steps of Adam on X̃, each with a new encoder.
        cat_lr: Their learning rate.
        cat_width: The width of the encoders.
        cat_batch: How many real nodes of each class a step encodes, at most. 0 takes all.
        cat_in_memory: If false, a stage trains on its real nodes and the earlier condensed ones.
    """

    name = "cat"
    display_name = "CaT"
    sample_kinds = ("node",)
    needs_shared_graph = "it condenses nodes, and a sample there is a subgraph"
    behaviour_version = 2

    class Fields(api.Memory.Fields):
        cat_split: Literal["equal", "share"] = "share"
        cat_steps: int = api.Field(5000, ge=0, le=10**6)
        cat_lr: float = api.Field(0.001, gt=0)
        cat_width: int = api.Field(512, ge=1, le=8192)
        cat_batch: int = api.Field(0, ge=0)
        cat_in_memory: bool = True

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        import_module("cgl.strategies.cat.condensing")  # compiles, which is no part of its cost
        #: Each stored sample's weight is the number of real nodes that it stands for.
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        memory = self.memory
        if not (len(offered) and memory.budget):
            return offered
        old, rivals = memory.samples or offered[:0], memory.rivals(offered.labels, stage)
        real = offered.weighted(1) + old[rivals]
        memory.keep(~rivals)
        memory.store(memory.admit(stage, self._condensed(real, random)))
        memory.compact()
        if self.settings.cat_in_memory and memory.samples:
            chosen = memory.samples.weighted(1)
        else:
            chosen = offered.weighted(1) + old.weighted(1)
        return chosen.class_balanced() if self.stage_context.balanced else chosen

    def _quotas(self, classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """How many condensed nodes each of these classes gets."""
        memory, stage = self.memory, self.stage_context.stage
        room = memory.places(classes, stage)
        if self.settings.cat_split == "equal":
            return np.full(len(classes), max(1, room // len(classes)))
        if memory.per == "class":  # with the places that the other classes have left free
            room += memory.places(memory.labels, memory.stages) - len(memory)
        quotas = np.maximum(room * sizes.round() // sizes.round().sum(), 1).astype(np.int64)
        quotas[: max(room - quotas.sum(), 0)] += 1  # what rounding has left goes to the first ones
        return quotas

    def _condensed(self, real: api.Samples, random: np.random.Generator) -> api.Samples:
        from cgl.strategies.cat.condensing import FIELDS, RealNodes, condense

        classes, kind, counts = np.unique(real.labels, return_inverse=True, return_counts=True)
        sizes = np.bincount(kind, real.weights)
        quotas = np.minimum(self._quotas(classes, sizes), counts)
        first = [random.choice(np.flatnonzero(kind == c), quota) for c, quota in enumerate(quotas)]
        start = real[np.concatenate(first)].features
        targets = RealNodes(real.propagated(1), kind, real.weights)
        fields = only(self.settings, FIELDS)
        x = self.stage_context.reused(condense, start, quotas, targets, fields, random)
        made = self.stage_context.make_samples(x, np.repeat(classes, quotas))
        return made.weighted(np.repeat(sizes / quotas, quotas))
