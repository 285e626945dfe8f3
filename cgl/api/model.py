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
    """

    def __init__(self, settings: VisibleFields, features: int, classes: int) -> None:
        torch.nn.Module.__init__(self)
