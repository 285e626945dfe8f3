"""Parameter isolation for GNNs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cgl import api
from cgl.strategies._weights import sum_of_means

if TYPE_CHECKING:  # reports read the fields, and do without torch
    from torch import nn

#: The GNNs whose hidden units are independent rows of their weights, so that rows can be added.
_WIDENED = ("gcn", "gcn_sum", "sage")
_WIDEST = 1024  # the upper bound of the field `width`


class PIGNN(api.Strategy):
    """From "Continual learning on dynamic graphs via parameter isolation" (Zhang et al., 2023).

    Each later stage adds some hidden units to every layer. They read all units of the layer below,
    and no old unit reads them. First the old weights take a few epochs on L_memory − β L_changed,
    on the graph before the stage, where the changed samples are the old ones that it touches. Then
    they are frozen, and the added weights train on L + λ L_memory, where L covers the memory too.

    That is how GCN and GraphSAGE grow on nodes, up to a width of 1,024. Any other model gets a
    narrow copy of itself instead, which reads no old unit, and whose logits add to the old ones.

    Checked against:
        Jerry2398/PI-GNN 2afb10e, on its Cora stream. With their model changed to ReLU, full
        batches, no dropout and one Adam for each phase, and ours to no bias in the classifier, five
        epochs of each phase over three stages from the same start leave the weights within 3e-6.
        **Whole sequences differ:** ours has a PM of 74.1 ± 0.1 over four seeds, and theirs
        78.5 ± 0.7 over ten. In one seed, Glorot's weights in our classifier closed about half of
        that gap. The cause of the rest is not shown, and lies among the following differences. We
        follow the code in the method, and the trial's fields in the rest. Theirs has LeakyReLU,
        four sampled batches and a new Adam in every epoch, more epochs in the first stage, and
        Glorot's weights in the classifier, where ours starts at 0. It also counts a node as touched
        if an edge that it already has is listed again.

    Fields:
        pignn_width: How many units a stage adds to each layer.
        pignn_epochs: The epochs of the first phase.
        pignn_lr: The learning rate of that phase, which has no weight decay.
        pignn_beta: β.
        pignn_lambda: λ.
        pignn_redraw: Draw the memory anew after each stage, from all training nodes so far. That
            takes access to all old labels. If false, a node that has left never comes back.
    """

    name = "pignn"
    display_name = "PI-GNN"
    behaviour_version = 2
    resizes = _WIDENED
    task_fields = {"node": ("pignn_beta", "pignn_redraw")}  # noqa: RUF012
    unused_fields = (({"memory_per": ["stage", "class_and_stage"]}, ["pignn_redraw"]),)

    class Fields(api.Memory.Fields):
        memory_budget: int = api.Field(64, ge=0)
        memory_per: api.MemoryPer = "total"
        pignn_width: int = api.Field(12, ge=1, le=1024)
        pignn_epochs: int = api.Field(10, ge=0, le=10**6)
        pignn_lr: float = api.Field(0.001, gt=0)
        pignn_beta: float = api.Field(0.01, ge=0)
        pignn_lambda: float = api.strength(0.1, 0.1, 10)
        pignn_redraw: bool = True

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)
        self._trained = False
        self._shapes: list[dict[str, tuple[int, ...]]] = []  # of the weights before each growth

    def prepare_model(self, stage: int, model: nn.Module) -> None:
        context = self.stage_context
        if not (self._trained and len(context.offered)):
            return
        state = self._rectified(context.state)
        self._shapes.append({name: each.shape for name, each in state.items()})
        self._grow(model, len(self._shapes))
        grown = model.state_dict()
        for name, old in state.items():
            grown[name][_corner(old.shape)] = grown[name].new_tensor(old)
            if (unconnected := self._unconnected(name, grown[name].shape)).any():
                grown[name][unconnected] = 0

    def restore_model(self, model: nn.Module) -> None:
        for growths in range(1, len(self._shapes) + 1):
            self._grow(model, growths)

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if not len(offered):
            return offered
        remembered = self._remembered(self.stage_context.step)
        current = offered + remembered[~np.isin(remembered.distinct_ids, offered.distinct_ids)]
        return sum_of_means(current, remembered, (1, self.settings.pignn_lambda))

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        frozen = {}
        for name, shape in (self._shapes[-1] if self._shapes else {}).items():
            frozen[name] = self._unconnected(name, state[name].shape)
            frozen[name][_corner(shape)] = True
        return api.Lesson(frozen=frozen)

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        context, self._trained = self.stage_context, True
        offered, memory = context.offered, self.memory
        if context.step is not None and self.settings.pignn_redraw and not memory.per_stage:
            offered = context.nodes(context.step.trainable())
            memory = self.memory = api.Memory(memory.budget, memory.per)
        new = memory.admit_random(context.stage, offered, context.random("memory"))
        if context.step is None:
            memory.store(new.weighted(1))
        else:
            memory.store(nodes=new.nodes)

    def _rectified(self, state: api.State) -> api.State:
        """The weights after the first phase."""
        context, settings = self.stage_context, self.settings
        remembered = self._remembered(context.previous)
        if not (len(remembered) and settings.pignn_epochs):
            return state
        samples = sum_of_means(remembered, self._changed(), (1, -settings.pignn_beta))
        random, positions = context.random("rectify"), np.arange(len(samples))
        orders = random.permuted(np.tile(positions, (settings.pignn_epochs, 1)), axis=1)
        masks = {name: self._unconnected(name, each.shape) for name, each in state.items()}
        lesson = api.Lesson(frozen={name: mask for name, mask in masks.items() if mask.any()})
        seed = int(random.integers(2**63))
        return samples.train(state, lesson, orders, seed, lr=settings.pignn_lr, weight_decay=0)

    def _grow(self, model: nn.Module, growths: int) -> None:
        """Make room for the units of this growth. A widened model has fresh weights throughout."""
        context, settings = self.stage_context, self.settings
        width = settings.width + growths * settings.pignn_width
        if context.step is not None and settings.gnn in _WIDENED and width <= _WIDEST:
            vars(model).update(vars(context.new_model(width=width)))
        else:
            column = context.new_model(width=settings.pignn_width)
            model.add_column(column)  # type: ignore[operator]

    def _unconnected(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """The entries of a weight by which a hidden unit would read a later one. They stay 0."""
        mask = np.zeros(shape, bool)
        for earlier in (each[name] for each in self._shapes if name in each):
            if len(shape) == 2 and earlier[0] < shape[0]:  # not the logits, which read all units
                mask[: earlier[0], earlier[1] :] = True
        return mask

    def _remembered(self, step: api.Step | None) -> api.Samples:
        """The memory's samples. Nodes are read from the graph of `step`."""
        context = self.stage_context
        if step is None or not len(self.memory):
            return self.memory.samples or context.offered[:0]
        return context.nodes(step.trainable(self.memory.columns["nodes"]), step)

    def _changed(self) -> api.Samples:
        context = self.stage_context
        if context.step is None:
            return context.offered[:0]
        nodes = context.offered.nodes
        changed = np.intersect1d(nodes[nodes < context.step.first_new], context.step.changed)
        return context.nodes(changed, context.previous)


def _corner(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Where an earlier weight of this shape lies in the grown one."""
    return tuple(map(slice, shape))
