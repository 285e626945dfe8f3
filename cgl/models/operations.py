"""The operations of `cgl.gnns.base.Layer` in torch: PyG's results, computed cheaply."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu, linear, relu
from torch_geometric.utils import add_remaining_self_loops, softmax

from cgl.common.sparse import Sparse
from cgl.gnns.base import GNN, SLOPE, Activation
from cgl.models.edges import TorchEdges

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {"relu": relu, "elu": elu}


class _Deferred(NamedTuple):
    """x W + b for inputs that are narrower than a head: they are gathered first, then projected."""

    x: Tensor
    weight: Tensor  # [heads, outputs, inputs]
    bias: Tensor | None


#: Only the input of a model can be sparse, and only messages and queries can be deferred.
Matrix = Tensor | Sparse | _Deferred


class TorchLayer:
    """A stock convolution's weights on some edges. Autograd gives the gradients."""

    def __init__(self, gnn: GNN, conv: nn.Module, edges: TorchEdges) -> None:
        self._gnn, self._conv, self._edges = gnn, conv, edges
        self.has_edge_features = edges.edge_x is not None

    def linear(
        self, x: Matrix, weight: str, bias: str | None = None, onto: Matrix | None = None
    ) -> Tensor:
        start = self._bias(bias) if onto is None else dense(onto)
        if isinstance(x, Sparse):
            return _plus(x @ self._weight(weight).T, start)
        if start is None:
            return linear(dense(x), self._weight(weight))
        return torch.addmm(start, dense(x), self._weight(weight).T)

    def propagate(self, x: Matrix, weight: str, bias: str | None = None) -> Tensor:
        if isinstance(x, Sparse):  # which aggregating would fill in
            return _plus(self._edges.aggregate(self._gnn, self.linear(x, weight)), self._bias(bias))
        return self.linear(self._edges.aggregate(self._gnn, dense(x)), weight, bias)

    def rectified_sum(self, x: Matrix, weight: str, bias: str) -> Tensor:
        sent = relu(self._at_sources(x) + self.linear(self._edge_x, weight, bias))
        return dense(x).index_add(0, self._edges.ends[1], sent * self._edges.counts[:, None])

    def targets(self, x: Matrix) -> Matrix:
        return self._edges.targets(x if isinstance(x, Sparse) else dense(x))

    def normalise(self, h: Matrix, module: str) -> Tensor:
        return self._conv.get_submodule(module)(h)

    def activate(self, h: Matrix, kind: Activation) -> Tensor:
        return ACTIVATIONS[kind](dense(h))

    def added_relus(self, first: Matrix, second: Matrix) -> Tensor:
        return relu(dense(first)) + relu(dense(second))

    def messages(self, x: Matrix, weight: str, bias: str | None = None) -> Matrix:
        by_head = self._weight(weight).unflatten(0, (self._conv.heads, -1))
        if isinstance(x, Tensor) and x.shape[1] < by_head.shape[1]:
            return _Deferred(x, by_head, self._bias(bias))
        return self.linear(x, weight, bias).unflatten(1, (len(by_head), -1))

    def queries(self, x: Matrix, weight: str, bias: str | None = None) -> Matrix:
        return self.messages(self.targets(x), weight, bias)

    def additive_scores(self, messages: Matrix, of_source: str, of_target: str) -> Tensor:
        sent, taken = (_head_products(messages, self._weight(n)[0]) for n in (of_source, of_target))
        return self._at_sources(sent) + self._at_targets(dense(self.targets(taken)))

    def edge_scores(self, weight: str, vector: str, onto: Matrix) -> Tensor:
        return dense(onto) + _head_products(
            self.messages(self._edge_x, weight), self._weight(vector)[0]
        )

    def pair_scores(self, messages: Matrix, queries: Matrix, vector: str, of_edges: str) -> Tensor:
        if isinstance(messages, _Deferred) and isinstance(queries, _Deferred):
            pairs = torch.cat([self._at_sources(messages.x), self._at_targets(queries.x)], dim=1)
            both = torch.cat([messages.weight, queries.weight], dim=2).flatten(0, 1)
            bias = queries.bias if messages.bias is None else _plus(messages.bias, queries.bias)
            sums = linear(pairs, both, bias)
        else:
            sums = (self._at_sources(messages) + self._at_targets(queries)).flatten(1)
        if self.has_edge_features:
            sums = self.linear(self._edge_x, of_edges, onto=sums)
        return leaky_relu(sums, SLOPE, inplace=True) @ torch.block_diag(*self._weight(vector)[0]).T

    def similarities(self, h: Matrix) -> Tensor:
        squashed = dense(self.targets(h)).tanh()
        return (self._at_sources(h) * self._at_targets(squashed)).sum(dim=1, keepdim=True)

    def softmax(self, scores: Matrix, slope: float = 1.0) -> Tensor:
        edges = self._edges
        scores = dense(scores) if slope == 1 else leaky_relu(dense(scores), slope)
        if edges.ignored is not None:
            scores = scores.masked_fill(edges.ignored, -torch.inf)
        return softmax(scores, edges.ends[1], num_nodes=edges.size)

    def attend(self, attention: Matrix, messages: Matrix, bias: str) -> Tensor:
        sent = messages.x[:, None] if isinstance(messages, _Deferred) else messages
        terms = (dense(attention)[..., None] * self._at_sources(sent)).flatten(1)
        summed = terms.new_zeros(self._edges.size, terms.shape[1])
        summed.index_add_(0, self._edges.ends[1], terms)
        if not isinstance(messages, _Deferred):
            return summed + self._weight(bias)
        start = _plus(self._weight(bias), messages.bias)  # since the attention sums to 1
        return torch.addmm(start, summed, torch.block_diag(*messages.weight.mT))

    @property
    def _edge_x(self) -> Tensor:
        return cast(Tensor, self._edges.edge_x)

    def _at_sources(self, h: Matrix) -> Tensor:
        return dense(h).index_select(0, self._edges.ends[0])

    def _at_targets(self, h: Matrix) -> Tensor:
        return dense(h).index_select(0, self._edges.ends[1])

    def _weight(self, name: str) -> Tensor:
        return cast(Tensor, reduce(getattr, name.split("."), self._conv))

    def _bias(self, name: str | None) -> Tensor | None:
        return self._weight(name) if name else None


def dense(matrix: Matrix) -> Tensor:
    """The tensor that an operation has returned."""
    if not isinstance(matrix, Tensor):
        raise TypeError("this operation reads neither sparse features nor messages")
    return matrix


def similarities_along(edge_index: Tensor, h: Tensor) -> Tensor:
    """TWP's coefficients for a user's layers: the softmax over the edges j→i of h_jᵀ tanh(h_i)."""
    source, target = add_remaining_self_loops(edge_index, num_nodes=len(h))[0]
    return softmax((h[source] * h[target].tanh()).sum(dim=1), target, num_nodes=len(h))


def _plus(h: Tensor, term: Tensor | None) -> Tensor:
    return h if term is None else h + term


def _head_products(messages: Matrix, vectors: Tensor) -> Tensor:
    """[nodes, heads]: each head of a message times that head's row of `vectors`."""
    if not isinstance(messages, _Deferred):
        return (dense(messages) * vectors).sum(dim=2)
    bias = None if messages.bias is None else (messages.bias.view_as(vectors) * vectors).sum(dim=1)
    return linear(messages.x, (vectors[..., None] * messages.weight).sum(dim=1), bias)
