"""The base classes of a user's models."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch

from cgl.api.part import Part, VisibleFields
from cgl.graphs.pairs import Pairs


class Model(Part, torch.nn.Module):
    """A GNN. Define `forward(x, edge_index)`, which returns an embedding for each node.

    The product adds the classifier: a linear layer, after mean pooling where samples are subgraphs.
    TWP protects `edge_coefficients(x, edge_index)`, the attention-like weights of one layer. If
    the model does not define them, they are the similarities of its embeddings along the edges.

    A model that pools and classifies by itself defines `forward(x, edge_index, batch, graphs)`
    instead, with a row of logits for each of the `graphs`. It runs only on subgraphs.

    To read the edge features of small graphs, end the arguments of `__init__` with `edge_features`,
    which is their width. Unless that is 0, `forward` and `edge_coefficients` also get the keyword
    `edge_attr`. Any model gets their sums at each node among its `features`.

    It gets dense features and the whole graph, since nothing tells how many hops it reads. With
    sampled neighbourhoods it trains on `layers` hops, and is still scored on the whole graph.
    """

    def __init__(self, settings: VisibleFields, features: int, classes: int) -> None:
        torch.nn.Module.__init__(self)


class PairModel(Model):
    """The whole model of a pair of nodes, which the field `gnn` can name on the benchmark `links`.

    `inputs` reads the pairs' history into arrays, and `forward` gets a batch of their rows as
    tensors, one argument for each array. It returns the [pairs] log-odds of a link, or else
    [pairs, width] embeddings, to which the product adds a linear classifier. It trains in batches
    of `batch_size` pairs, with the defaults of the built-in model `history`. TWP protects the
    log-odds, as the coefficient of the pair's edge.
    """

    sample_kinds: ClassVar[Sequence[str]] = ("pair",)
    #: Whether `inputs` replays events. Inputs too large to keep then train in order of time.
    replays_events: ClassVar[bool] = False

    def __init__(self, settings: VisibleFields, example: Pairs) -> None:
        """`example` is one pair with no history, from whose `inputs` their shapes can be read."""
        torch.nn.Module.__init__(self)

    def inputs(self, pairs: Pairs) -> np.ndarray | Sequence[np.ndarray]:
        """Return one or more arrays with a row for each pair. By default it is `pairs.features()`.

        A row must depend on its own pair alone, and on no weight that is trained, since it can be
        kept for a whole stage. Floating-point arrays become single-precision tensors.
        """
        return pairs.features()
