"""The torch engine's form of the stock convolutions: PyG's weights and results, computed cheaply.

The arithmetic follows the layout of the edges. A batch of subgraphs changes at every step, so its
edges stay a list, which `make_lean` lets a stock layer read. A block of nodes stays the same for a
whole stage, so its edges are a sparse matrix, which `convolve` reads. Stored predictions depend on
the order of these operations, down to their rounding.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv, GINConv, SAGEConv
from torch_geometric.utils import softmax

from cgl.sparse import Sparse

_LEVELS = 2**15


def make_lean(model: nn.Module) -> nn.Module:
    """Give `model`'s layers a cheaper `forward`, if they have a stock class and options."""
    layer: Any
    for layer in model.modules():
        if type(layer) is nn.Dropout:
            layer.forward = partial(_dropout, layer)  # type: ignore[method-assign]
        elif type(layer) is GCNConv and _plain(layer) and not layer.improved:
            layer.forward = partial(_unless_asked_for_more, _gcn, layer)
        elif type(layer) in (GATConv, GATv2Conv) and _plain(layer) and _plain_attention(layer):
            layer.forward = partial(_unless_asked_for_more, _attention, layer)
    return model


def _plain(conv: Any) -> bool:
    usual = conv.aggr in ("add", "sum") and conv.flow == "source_to_target"
    return usual and conv.add_self_loops and conv.bias is not None


def _plain_attention(conv: Any) -> bool:
    extras = conv.dropout or conv.edge_dim or conv.residual
    return conv.concat and not extras and isinstance(conv.in_channels, int)


def _unless_asked_for_more(
    lean: Any, conv: Any, x: Tensor, edges: Tensor, *more: Any, **named: Any
) -> Any:
    if more or named:
        return type(conv).forward(conv, x, edges, *more, **named)
    return lean(conv, x, *edges)


def _dropout(layer: nn.Dropout, x: Tensor) -> Tensor:
    """On the CPU torch draws one double for each unit. One 64-bit draw can decide four."""
    if not layer.training or x.is_cuda or not 0 < layer.p < 1:
        return nn.Dropout.forward(layer, x)
    draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_().view(torch.int16)
    kept = (draws[: x.numel()].view(x.shape) & (_LEVELS - 1)).to(x.dtype)
    return x * kept.ge_(layer.p * _LEVELS).mul_(1 / (1 - layer.p))


def _gcn(conv: Any, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Self-loops are one product over the nodes, not edges to gather and scatter."""
    counts = (source != target).to(x.dtype)  # a self-transfer is the self-loop, not a second one
    scale = x.new_ones(len(x)).index_add_(0, target, counts).rsqrt_()[:, None]
    h = conv.lin(x) * scale
    summed = h.index_add(0, target, h.index_select(0, source) * counts[:, None])
    return torch.addcmul(conv.bias, summed, scale)


def _attention(conv: Any, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """As `_gcn`. Inputs that are narrower than a head are gathered and summed, then projected."""
    lin = conv.lin if type(conv) is GATConv else conv.lin_l
    weight = lin.weight.view(conv.heads, conv.out_channels, -1)
    narrow = x.shape[1] < conv.out_channels
    h = x if narrow else lin(x)
    h_source = h.index_select(0, source)
    if type(conv) is GATConv:
        sent, taken = (
            x @ (att[0, :, :, None] * weight).sum(1).T for att in (conv.att_src, conv.att_dst)
        )
        sums = [sent + taken, sent.index_select(0, source) + taken.index_select(0, target)]
    elif narrow:
        both = torch.cat([lin.weight, conv.lin_r.weight], 1).T
        pairs = torch.cat([x, x], 1), torch.cat([h_source, x.index_select(0, target)], 1)
        sums = [torch.addmm(lin.bias + conv.lin_r.bias, each, both) for each in pairs]
    else:
        taken = conv.lin_r(x)
        sums = [h + taken, h_source + taken.index_select(0, target)]
    own, other = (leaky_relu(each, conv.negative_slope, inplace=True) for each in sums)
    if type(conv) is GATv2Conv:
        att = torch.block_diag(*conv.att[0]).T
        own, other = own @ att, other @ att
    own, other = _softmax(own, other.masked_fill((source == target)[:, None], -torch.inf), target)

    heads = (1, -1) if narrow else (conv.heads, -1)
    out = own * h.unflatten(1, heads)
    out = out.index_add_(0, target, other * h_source.unflatten(1, heads)).flatten(1)
    if not narrow:
        return out + conv.bias
    bias = conv.bias if lin.bias is None else conv.bias + lin.bias  # attention sums to 1
    return torch.addmm(bias, out, torch.block_diag(*weight.mT))


def _softmax(own: Tensor, other: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Over each node's self-loop and incoming edges. Returns [rows, heads, 1] for both."""
    index = target[:, None].expand_as(other)
    top = own.detach().scatter_reduce(0, index, other.detach(), "amax")
    own, other = (own - top).exp(), (other - top.index_select(0, target)).exp()
    total = own.index_add(0, target, other)
    return (own / total)[..., None], (other / total.index_select(0, target))[..., None]


def convolve(conv: Any, hop: Any, x: Tensor | Sparse, mixed: Tensor | None) -> Tensor:
    """`conv` on a `Hop`'s edges. `mixed` is the hop's aggregation of x, if that is known."""

    def gathered(weight: Tensor, bias: Tensor) -> Tensor:
        if mixed is not None:
            return torch.addmm(bias, mixed, weight.T)
        if isinstance(x, Sparse):
            return hop.mix @ (x @ weight.T) + bias
        return torch.addmm(bias, hop.mix @ x, weight.T)

    if isinstance(conv, GCNConv):
        return gathered(conv.lin.weight, conv.bias)
    if isinstance(conv, SAGEConv):
        own = (x @ conv.lin_r.weight.T)[: hop.size]
        return gathered(conv.lin_l.weight, conv.lin_l.bias) + own
    if isinstance(conv, GINConv):
        first, *rest = conv.nn
        h = gathered(first.weight, first.bias)
        for layer in rest:
            h = layer(h)
        return h
    attention, messages = hop_attention(conv, hop, x)
    summed = messages.new_zeros(hop.size, *messages.shape[1:])
    return summed.index_add_(0, hop.ends[1], attention[..., None] * messages).flatten(1) + conv.bias


def hop_attention(conv: Any, hop: Any, x: Tensor | Sparse) -> tuple[Tensor, Tensor]:
    """For each edge and head, its attention and the source's message."""

    def projected(lin: Any) -> Tensor:
        h = x @ lin.weight.T
        return (h if lin.bias is None else h + lin.bias).unflatten(1, (conv.heads, -1))

    source, target = hop.ends
    h = projected(conv.lin if isinstance(conv, GATConv) else conv.lin_l)
    messages = h.index_select(0, source)
    if isinstance(conv, GATConv):
        sent, taken = ((h * att).sum(2) for att in (conv.att_src, conv.att_dst))
        summed = sent.index_select(0, source) + taken.index_select(0, target)
        scores = leaky_relu(summed, conv.negative_slope)
    else:
        summed = messages + projected(conv.lin_r).index_select(0, target)
        scores = (leaky_relu(summed, conv.negative_slope) * conv.att).sum(2)
    return softmax(scores, target, num_nodes=hop.size), messages
