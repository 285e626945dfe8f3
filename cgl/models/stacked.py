"""The model of a built-in GNN."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor, nn

from cgl.api.network_settings import ModelSettings
from cgl.common.sparse import Sparse
from cgl.gnns.base import GNN, Shape
from cgl.models.classifier import Classifier, Head, Headless
from cgl.models.edges import EdgeList, TorchEdges
from cgl.models.network import Encoding, Network
from cgl.models.operations import ACTIVATIONS, Matrix, TorchLayer, dense, similarities_along


def _shapes(
    gnn: GNN, settings: ModelSettings, features: int, outputs: int, edge_width: int
) -> list[Shape]:
    """Those of a model's convolutions, of which the last has one head of `outputs` units."""
    width, heads = settings.width, settings.heads if gnn.has_attention else 1
    inputs = [features] + [heads * width] * (settings.layers - 1)
    hidden = [Shape(each, width, width, heads, edge_width) for each in inputs[:-1]]
    return [*hidden, Shape(inputs[-1], width, outputs, 1, edge_width)]


class Stacked(Network):
    """`layers` × (convolution, activation, dropout), and a classifier of each node.

    The convolutions are stock PyG modules, called `conv1`, `conv2` and so on. With `headless`, the
    last one gives a node's logits, with no activation and no linear layer. A task with another
    readout overrides `_add_head` and `_read_out`.

    Args:
        gnn: Gives the convolution.
        settings: Gives the sizes and the dropout.
        features: The width of the input.
        classes: The width of the logits.
        extra: How many further inputs the classifier has.
        edge_width: How many features each edge has, if the GNN is to read them.
        head: The class of the last layer.
    """

    #: Makes the normalisation within a convolution that has one.
    norm: Callable[[int], nn.Module] = nn.LayerNorm
    #: Whether the readout takes the output of every layer, so that no dropout lies between them.
    joins_layers = False

    def __init__(
        self,
        gnn: GNN,
        settings: ModelSettings,
        features: int,
        classes: int,
        extra: int,
        edge_width: int = 0,
        head: Head = Classifier,
    ) -> None:
        super().__init__()
        self.gnn, self.depth, self.headless = gnn, settings.layers, settings.headless
        outputs = classes if self.headless else settings.width
        self.shapes = _shapes(gnn, settings, features, outputs, edge_width)
        self.extra, self.edge_width, self._head = extra, edge_width, head
        #: By module of the readout, the widths of the matrices that its input is joined from.
        self.joined_widths: dict[str, list[int]] = {}
        for number, shape in enumerate(self.shapes, 1):
            self.add_module(f"conv{number}", gnn.module(shape, self.norm))
        self._built = self._layer_modules()
        self.dropout = nn.Dropout(settings.dropout)
        self._add_head(settings.width, classes)

    @property
    def convolutions(self) -> list[nn.Module]:
        """In the order that they are applied in."""
        return [getattr(self, f"conv{number}") for number in range(1, self.depth + 1)]

    @property
    def has_own_layers(self) -> bool:
        """False once a strategy has replaced a convolution or a module inside one."""
        return self._layer_modules() == self._built

    @property
    def is_stock(self) -> bool:
        """Whether `encode_on` can stand for the modules, which it does not call."""
        hooked = any(each._forward_hooks or each._forward_pre_hooks for each in self._built)
        return self.has_own_layers and not hooked

    def encode(self, x: Tensor, edge_index: Tensor, *readout: Any, **edges: Tensor) -> Encoding:
        """By the PyG modules, which define what the engines must compute."""
        convolutions = [lambda h, c=conv: c(h, edge_index, **edges) for conv in self.convolutions]
        return self._encoded(convolutions, x, lambda h: h, readout)

    def encode_on(self, x: Matrix, edges: Sequence[TorchEdges], *readout: Any) -> Encoding:
        """The same by the GNN's own definition, with the edges that each layer reads."""
        convolutions = [partial(self.gnn.convolve, layer) for layer in self.layers_on(edges)]
        return self._encoded(convolutions, x, edges[-1].targets, readout)

    def layers_on(self, edges: Sequence[TorchEdges]) -> list[TorchLayer]:
        """Each convolution on its edges."""
        pairs = zip(self.convolutions, edges, strict=True)
        return [TorchLayer(self.gnn, conv, own) for conv, own in pairs]

    def after(self, number: int, h: Tensor) -> Tensor:
        """The activation and dropout that follow the convolution of this number."""
        if not self.gnn.activation or (self.headless and number == self.depth):
            return h
        h = ACTIVATIONS[self.gnn.activation](h)
        return h if self.joins_layers else self.dropout(h)

    def edge_coefficients(self, x: Tensor, edge_index: Tensor, **edges: Tensor) -> Tensor:
        """The GNN's own. If a strategy has replaced layers, the similarities after the first."""
        first = self.convolutions[0]
        if not self.has_own_layers:
            return similarities_along(edge_index, first(x, edge_index, **edges))
        layer = TorchLayer(self.gnn, first, EdgeList(x, edge_index, **edges))
        return dense(self.gnn.edge_coefficients([layer, layer], x))

    def _add_head(self, width: int, classes: int) -> None:
        if self.headless:
            self.classify = Headless(self.extra, classes)
        else:
            self.classify = self._head(width + self.extra, classes)

    def _read_out(self, layers: list[Tensor], *readout: Any) -> Tensor:
        """What the classifier reads, from the output of each layer."""
        return layers[-1]

    def _encoded(
        self,
        convolutions: Sequence[Callable[..., Matrix]],
        x: Matrix,
        targets: Callable[..., Tensor | Sparse],
        readout: tuple[Any, ...],
    ) -> Encoding:
        hidden = [x]
        for number, convolve in enumerate(convolutions, 1):
            hidden.append(self.after(number, dense(convolve(hidden[-1]))))
        h = self._read_out([*map(dense, hidden[1:])], *readout)
        return Encoding(h, targets(hidden[-2]).to_dense() if self.headless else h)

    def _layer_modules(self) -> list[nn.Module]:
        return [each for conv in self.convolutions for each in conv.modules()]
