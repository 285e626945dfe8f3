"""The task of classifying small graphs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from cgl.tasks.base import EngineInputs
from cgl.tasks.classification import Classification
from cgl.tasks.graph.dataset import SubgraphDataset

if TYPE_CHECKING:
    from torch import nn

    from cgl.engines.compiled.layout import Layout
    from cgl.engines.interface import Engine
    from cgl.engines.model_pool import ModelPool
    from cgl.models.recipe import Recipe


class GraphTask(Classification):
    """The embeddings of a graph's nodes are pooled, and a linear layer reads the result."""

    name = "subgraph"
    fields = ("batch_size",)
    engines = ("torch", "compiled", "graphed")
    shares_graph = False
    dataset = SubgraphDataset

    def model(self, recipe: Recipe) -> nn.Module:
        from cgl.tasks.graph.readout import pooled_model

        return pooled_model(recipe)

    def torch_engine(self, models: ModelPool, inputs: EngineInputs) -> Engine:
        from cgl.tasks.graph.batches import GraphEngine
        from cgl.tasks.graph.graphed import GraphedEngine

        is_graphed = inputs.settings.training.engine == "graphed"
        return (GraphedEngine if is_graphed else GraphEngine)(models, inputs)

    def compiled_engine(
        self, layout: Layout, inputs: EngineInputs, in_torch: Callable[[], Engine]
    ) -> Engine:
        from cgl.tasks.graph.compiled import CompiledGraphEngine

        return CompiledGraphEngine(layout, inputs, in_torch)
