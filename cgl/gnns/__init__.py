"""The built-in GNNs: one file each, which loads without torch.

Unless its entry says otherwise, each convolution is followed by its activation, which is ELU for
GAT and GATv2 and else ReLU, and by dropout. A linear classifier comes last. On nodes, and wherever
classes arrive in turn, its weights start at zero and it cannot predict a class before it has
trained on it. A model that has not trained at all then predicts −1, which counts as wrong.

On subgraphs the embeddings are pooled by their mean before that classifier. GIN instead pools each
layer by its sum, concatenates those, and classifies with (linear, ReLU, dropout, linear). It
normalises with LayerNorm on nodes and with BatchNorm on subgraphs, which uses its running
statistics when a batch has only one node.
"""

import importlib
import inspect
import pkgutil
from functools import cache

from cgl.gnns.base import GNN


@cache
def known() -> dict[str, GNN]:
    """Every GNN of this folder, by its name."""
    names = [entry.name for entry in pkgutil.iter_modules(__path__, f"{__name__}.")]
    files = (importlib.import_module(name) for name in names if "._" not in name)
    classes = [each for file in files for _, each in inspect.getmembers(file, inspect.isclass)]
    return {each.name: each() for each in classes if issubclass(each, GNN) and each is not GNN}


def taking(kind: str) -> dict[str, GNN]:
    """Those that serve this kind of sample."""
    return {name: gnn for name, gnn in known().items() if kind in (gnn.sample_kinds or [kind])}
