"""The task of classifying nodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from cgl.api.network_settings import SAMPLING_FIELDS
from cgl.tasks.base import EngineInputs
from cgl.tasks.classification import Classification
from cgl.tasks.node.dataset import NodeDataset

if TYPE_CHECKING:
    from torch import nn

    from cgl.engines.compiled.layout import Layout
    from cgl.engines.interface import Engine
    from cgl.engines.model_pool import ModelPool
    from cgl.models.recipe import Recipe


class NodeTask(Classification):
    """A linear layer reads each node's embedding, unless the model is `headless`."""

    name = "node"
    fields = ("headless", "sample_above", *sorted(SAMPLING_FIELDS))
    engines = ("torch", "compiled")
    compiled_hooks = ("extra_inputs", "prepare_model")
    samples_are_rows = True
    dataset = NodeDataset

    def model(self, recipe: Recipe) -> nn.Module:
        return recipe.on_nodes()

    def torch_engine(self, models: ModelPool, inputs: EngineInputs) -> Engine:
        from cgl.tasks.node.batches import NodeEngine

        return NodeEngine(models, inputs)

    def compiled_engine(
        self, layout: Layout, inputs: EngineInputs, in_torch: Callable[[], Engine]
    ) -> Engine:
        from cgl.tasks.node.compiled import CompiledNodeEngine

        return CompiledNodeEngine(layout, inputs, in_torch)
