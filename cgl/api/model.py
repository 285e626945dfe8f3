"""The base class of a user's GNN."""

import torch

from cgl.api.part import Part, VisibleFields


class Model(Part, torch.nn.Module):
    """A GNN. Define `forward(x, edge_index)`, which returns an embedding for each node.

    The product adds the classifier: a linear layer, after mean pooling where samples are subgraphs.
    TWP protects `edge_coefficients(x, edge_index)`, the attention-like weights of one layer. If
    the model does not define them, they are the similarities of its embeddings along the edges.

    A model that pools and classifies by itself defines `forward(x, edge_index, batch, graphs)`
    instead, with a row of logits for each of the `graphs`. It runs only on subgraphs.

    It gets dense features and the whole graph, since nothing tells how many hops it reads. With
    sampled neighbourhoods it trains on `layers` hops, and is still scored on the whole graph.
    """

    def __init__(self, settings: VisibleFields, features: int, classes: int) -> None:
        torch.nn.Module.__init__(self)
