"""The GCN of the benchmark CGLB."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cgl.gnns.base import GNN, Layer, M, Shape, similarity_coefficients

if TYPE_CHECKING:
    from torch import nn


class SumGCN(GNN):
    """From "CGLB: benchmark tasks for continual graph learning" (Zhang, Song and Tao, 2022).

    Each convolution is (A + I) H W: a sum over a node and its neighbours, with no normalising and
    no bias. W starts as in `torch.nn.Linear`, as it does in CGLB's code.
    """

    name = "gcn_sum"
    display_name = "GCN (sum)"

    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        from torch import nn
        from torch_geometric.nn import GINConv

        return GINConv(nn.Linear(shape.inputs, shape.outputs, bias=False))

    def convolve(self, layer: Layer[M], x: M) -> M:
        return layer.propagate(x, "nn.weight")

    def edge_coefficients(self, layers: Sequence[Layer[M]], x: M) -> M:
        """Similarities of the first layer's outputs before their ReLU, as CGLB takes them.

        With one layer on nodes the neighbours have no outputs, so the projected inputs stand in.
        """
        if len(layers) == 1:
            return similarity_coefficients(layers[0], layers[0].linear(x, "nn.weight"))
        return similarity_coefficients(layers[1], self.convolve(layers[0], x))
