"""The default model of links."""

from itertools import pairwise

import numpy as np
from torch import Tensor, nn
from torch_geometric.nn import BatchNorm

from cgl.api.model import PairModel
from cgl.api.part import VisibleFields
from cgl.graphs.pairs import Pairs

_LEAST_VARIANCE = 0.04  # so that a feature which few pairs have is not blown up


class HistoryMLP(PairModel):
    """`cgl.tasks.link.models.HistoryModel` describes it."""

    def __init__(self, settings: VisibleFields, example: Pairs) -> None:
        super().__init__(settings, example)
        widths = [self.inputs(example).shape[1], *[settings.width] * settings.layers]
        self.norm = BatchNorm(
            widths[0], eps=_LEAST_VARIANCE, affine=False, allow_single_element=True
        )
        self.layers = nn.ModuleList(nn.Linear(*each) for each in pairwise(widths))
        self.dropout = nn.Dropout(settings.dropout)

    def inputs(self, pairs: Pairs) -> np.ndarray:
        source, target = pairs.node_features("source"), pairs.node_features("target")
        if not source.shape[1]:
            return pairs.features()
        lengths = np.linalg.norm(source, axis=1) * np.linalg.norm(target, axis=1)
        cosine = np.einsum("ij,ij->i", source, target) / np.where(lengths, lengths, 1)
        return np.column_stack([pairs.features(), cosine])

    def forward(self, h: Tensor) -> Tensor:
        h = self.norm(h)
        for layer in self.layers:
            h = self.dropout(layer(h).relu())
        return h
