"""The task of predicting links."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cgl.api.samples import Samples
from cgl.tasks.base import EngineInputs, Query, Task
from cgl.tasks.link.dataset import LinkDataset, LinkScoring
from cgl.tasks.link.models import MODELS
from cgl.tasks.link.prediction import new_neighbours
from cgl.tasks.link.samples import LINK

if TYPE_CHECKING:
    from torch import nn

    from cgl.engines.compiled.layout import Layout
    from cgl.engines.interface import Engine
    from cgl.engines.model_pool import ModelPool
    from cgl.models.recipe import Recipe


class LinkTask(Task):
    """Links and negatives are the two classes of its samples. Held-out links are ranked."""

    name = "pair"
    fields = ("batch_size",)
    engines = ("torch", "compiled")
    models = MODELS
    dataset = LinkDataset
    scoring = LinkScoring
    predict_options = ("top",)

    def model(self, recipe: Recipe) -> nn.Module:
        from cgl.tasks.link.pair_network import PairNetwork
        from cgl.tasks.link.readout import pair_model

        if recipe.encodes:
            return pair_model(recipe)
        assert recipe.plugin and recipe.example is not None
        example = recipe.example.pairs(np.arange(1))
        return PairNetwork(recipe.plugin(example), example)

    def torch_engine(self, models: ModelPool, inputs: EngineInputs) -> Engine:
        from cgl.tasks.link.batches import PairEngine
        from cgl.tasks.link.history_batches import HistoryEngine
        from cgl.tasks.link.pair_network import PairNetwork

        if isinstance(models.first, PairNetwork):
            return HistoryEngine(models, inputs, models.first)
        return PairEngine(models, inputs)

    def compiled_engine(
        self, layout: Layout, inputs: EngineInputs, in_torch: Callable[[], Engine]
    ) -> Engine:
        from cgl.tasks.link.compiled import CompiledPairEngine

        return CompiledPairEngine(layout, inputs, in_torch)

    def audited(self, samples: Samples) -> Samples:
        """The links, since no negative is held out."""
        return samples[samples.labels == LINK]

    def predict(self, query: Query) -> pd.DataFrame:
        return new_neighbours(query)
