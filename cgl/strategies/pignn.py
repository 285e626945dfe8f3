"""Parameter isolation for GNNs."""

from typing import Any

import numpy as np

from cgl import api
from cgl.strategies._weights import sum_of_means


class PIGNN(api.Strategy):
    """From "Continual learning on dynamic graphs via parameter isolation" (Zhang et al., 2023).

    Each later stage adds a narrow copy of the GNN, whose [samples, classes] logits add to the old
    ones. First the old weights take a few epochs on L_memory − β L_changed, where the changed
    samples are the old ones that the stage touches, on the graph before it. Then they are frozen,
    and the added weights train on L + λ L_memory. Unlike in the authors' code, the added units do
    not read the old hidden ones. Remembered nodes are read from the current graph.

    Fields:
        pignn_width: The width of each added copy.
        pignn_epochs: The epochs of the first phase.
        pignn_beta: β.
        pignn_lambda: λ.
    """

    name = "pignn"
    display_name = "PI-GNN"
    node_fields = ("pignn_beta",)

    class Fields(api.Memory.Fields):
        pignn_width: int = api.Field(12, ge=1, le=1024)
        pignn_epochs: int = api.Field(10, ge=0, le=10**6)
        pignn_beta: float = api.Field(0.01, ge=0)
        pignn_lambda: float = api.Field(0.1, ge=0)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)
        self._trained, self._columns = False, 0
        self._old: list[str] = []

    def prepare_model(self, stage: int, model: Any) -> None:
        context = self.stage_context
        if not (self._trained and len(context.offered)):
            return
        remembered = self._remembered()
        if len(remembered) and self.settings.pignn_epochs:
            samples = sum_of_means(remembered, self._changed(), -self.settings.pignn_beta)
            random, positions = context.random("rectify"), np.arange(len(samples))
            orders = random.permuted(np.tile(positions, (self.settings.pignn_epochs, 1)), axis=1)
            state = samples.train(context.state, api.Lesson(), orders, int(random.integers(2**63)))
            for name, value in model.state_dict().items():
                value.copy_(value.new_tensor(state[name]))
        self._old = list(model.state_dict())
        model.add_column(context.new_model(width=self.settings.pignn_width))
        self._columns += 1

    def restore_model(self, model: Any) -> None:
        for _ in range(self._columns):
            model.add_column(self.stage_context.new_model(width=self.settings.pignn_width))

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if not len(offered):
            return offered
        return sum_of_means(offered, self._remembered(), self.settings.pignn_lambda)

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        return api.Lesson(frozen=dict.fromkeys(self._old, True))

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        context, self._trained = self.stage_context, True
        new = self.memory.admit_random(context.stage, context.offered, context.random("memory"))
        if context.step is None:
            self.memory.store(new.weighted(1))
        else:
            self.memory.store(nodes=new.nodes)

    def _remembered(self) -> api.Samples:
        context = self.stage_context
        if context.step is None or not len(self.memory):
            return self.memory.samples or context.offered[:0]
        return context.nodes(context.step.trainable(self.memory.columns["nodes"]))

    def _changed(self) -> api.Samples:
        context = self.stage_context
        if context.step is None:
            return context.offered[:0]
        nodes = context.offered.nodes
        changed = np.intersect1d(nodes[nodes < context.step.first_new], context.step.changed)
        return context.nodes(changed, context.previous)
