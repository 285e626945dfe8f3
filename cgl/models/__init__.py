"""The GNNs, as ordinary PyG modules. They define what the compiled kernels must compute.

A graph model maps `(x, edge_index, batch, graphs)` to one row of logits for each of the `graphs`.
For TWP it also has `edge_coefficients(x, edge_index)`, the attention-like weights of one layer.
The node benchmark has `NodeGNN` in their place.
"""

import torch
from torch_geometric.nn import GATConv, GATv2Conv

from cgl.lesson import State
from cgl.models.gat import GAT
from cgl.models.gcn import GCN
from cgl.models.gin import GIN
from cgl.models.nodes import NodeGNN
from cgl.models.sage import SAGE
from cgl.plugins.adapter import instance
from cgl.settings import Settings


def build_model(settings: Settings, features: int, classes: int) -> torch.nn.Module:
    """The model that `settings.gnn` names."""
    if settings.gnn in settings.plugins:
        return instance(settings, "gnn", features, classes)
    if settings.benchmark == "nodes":
        return NodeGNN(settings, features, classes, settings.method.extra_inputs(settings))
    sizes = features, settings.width, classes, settings.dropout
    if settings.gnn in ("gat", "gatv2"):
        return GAT(GATConv if settings.gnn == "gat" else GATv2Conv, settings.heads, *sizes)
    return {"gcn": GCN, "gin": GIN, "sage": SAGE}[settings.gnn](*sizes)


def state_of(model: torch.nn.Module) -> State:
    """A copy of the model's `state_dict`."""
    return {name: value.cpu().numpy().copy() for name, value in model.state_dict().items()}


def initial_state(settings: Settings, features: int, classes: int, seed: int) -> State:
    """PyG's own initial weights, drawn from `seed` without disturbing torch's generator."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return state_of(build_model(settings, features, classes))
