"""The built-in GNNs: one file each, which loads without torch."""

import importlib
import inspect
import pkgutil
from functools import cache

from cgl.gnns.base import GNN


@cache
def known() -> dict[str, GNN]:
    """Every GNN of this folder, by its name."""
    names = [entry.name for entry in pkgutil.iter_modules(__path__, f"{__name__}.")]
    files = map(importlib.import_module, names)
    classes = [each for file in files for _, each in inspect.getmembers(file, inspect.isclass)]
    return {each.name: each() for each in classes if issubclass(each, GNN) and each is not GNN}
