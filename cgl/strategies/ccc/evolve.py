"""EvolveGCN (Pareja et al., 2020): a GCN whose weights a GRU carries through the snapshots."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


def _uniform(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(rows, columns).uniform_(-(columns**-0.5), columns**-0.5))


class EvolvingLayer(nn.Module):
    """`kind` says what the GRU reads: the top nodes (-H), its own weights (-O), or no GRU."""

    def __init__(self, inputs: int, width: int, kind: str) -> None:
        super().__init__()
        self.kind, self.first = kind, _uniform(inputs, width)
        if kind != "static":  # the update gate, the reset gate and the candidate, stacked
            self.reads, self.holds = _uniform(3 * inputs, inputs), _uniform(3 * inputs, inputs)
            self.offset = nn.Parameter(torch.zeros(3 * inputs, width))
        if kind == "evolve_h":
            self.scorer = _uniform(1, inputs)

    def forward(self, weight: Tensor, h: Tensor) -> Tensor:
        """The weights for the snapshot whose inputs are `h`, from those of the one before."""
        if self.kind == "static":
            return weight
        z = self._summary(h, weight.shape[1]) if self.kind == "evolve_h" else weight
        sizes = [2 * len(weight), len(weight)]
        gates, candidate = torch.addmm(self.offset, self.reads, z).split(sizes)
        hold_gates, hold_candidate = self.holds.split(sizes)
        update, reset = torch.addmm(gates, hold_gates, weight).sigmoid().chunk(2)
        return weight.lerp(torch.addmm(candidate, hold_candidate, reset * weight).tanh(), update)

    def _summary(self, h: Tensor, count: int) -> Tensor:
        score = h @ self.scorer[0] / self.scorer.norm()
        ranks = torch.arange(count).clamp(max=len(h) - 1)  # too few nodes: repeat the last
        top = score.argsort(descending=True, stable=True)[ranks]
        return (h[top] * score[top, None].tanh()).T


class EvolveGCN(nn.Module):
    """Two layers, and the weights of a linear head, which only `gradient.py` applies.

    The GRU is square in a layer's inputs, so features wider than `width` are projected first.
    """

    def __init__(self, features: int, width: int, classes: int, kind: str) -> None:
        super().__init__()
        self.project = nn.Linear(features, width, bias=False) if features > width else nn.Identity()
        sizes = min(features, width), width
        self.layers = nn.ModuleList(EvolvingLayer(inputs, width, kind) for inputs in sizes)
        self.activation = nn.RReLU()
        self.head = nn.Parameter(torch.zeros(classes, width))
        self.head_bias = nn.Parameter(torch.zeros(classes))
        self.known = torch.zeros(classes, dtype=torch.bool)  # the classes that it has trained on

    def forward(self, snapshots: Sequence[tuple[Any, Tensor]]) -> list[Tensor]:
        """The embeddings of each snapshot, given as its Â and its features."""
        weights = [layer.first for layer in self.layers]
        embeddings = []
        for adjacency, x in snapshots:
            h = self.project(x)
            for depth, layer in enumerate(self.layers):
                weights[depth] = layer(weights[depth], h)
                h = self.activation(adjacency @ (h @ weights[depth]))
            embeddings.append(h)
        return embeddings
