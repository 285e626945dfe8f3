"""The built-in GNNs: one file each, which loads without torch."""

import importlib
import pkgutil
from functools import cache

from cgl.gnns.base import GNN


@cache
def known() -> dict[str, GNN]:
    """Every GNN of this folder, by its name."""
    for entry in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{entry.name}")
    return dict(sorted((each.name, each()) for each in GNN.__subclasses__()))
