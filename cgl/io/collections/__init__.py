"""Sources of many small graphs, each of which has its own labels.

A graph with no edge is kept, and so is a graph with no label, which `predict` scores.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import other_kinds
from cgl.io.cells import Frame
from cgl.io.collections import pyg, smiles, tu
from cgl.io.collections.collection import GraphCollection
from cgl.io.collections.synthetic import synthetic_collection
from cgl.io.finding import name_of, paths_of
from cgl.io.request import (
    MOLECULE_ROLES,
    PYG_COLLECTIONS,
    PYG_PREFIX,
    Data,
    is_pyg_collection,
    options_of,
)

_OPTIONS = {f"column {role}" for role in (*MOLECULE_ROLES, "label")}
_OTHER_LAYOUTS = ("nodes.*", "edges.*", "transactions.*")
_LAYOUTS = "one table of SMILES, one TU folder, pyg:NAME, or a list of PyG's Data"


def is_collection(request: Data) -> bool:
    """Whether only this package can read what `request` names."""
    if is_pyg_collection(request.source) or "smiles" in request.columns:
        return True
    if request.labels is not None or options_of(request).keys() - _OPTIONS:
        return False
    try:
        if isinstance(request.source, pd.DataFrame):
            return smiles.has_smiles(Frame(name_of(request), request.source))
        if len(paths := paths_of(request)) != 1:
            return False
        if (path := paths[0]).is_dir():
            is_other = any(any(path.glob(mark)) for mark in _OTHER_LAYOUTS)
            return not is_other and bool(tu.indicators(path))
        return path.as_posix().startswith(PYG_COLLECTIONS) or smiles.has_smiles([path])
    except (InputError, OSError):  # the reader that is then chosen says what is wrong
        return False


def load_collection(request: Data) -> GraphCollection:
    """Whichever layout `request` has. With no source, synthetic graphs."""
    if request.labels is not None:
        raise InputError("--labels does not apply to whole graphs, whose labels are in --data")
    if others := sorted(options_of(request).keys() - _OPTIONS):
        raise InputError(f"--{others[0].replace('_', '-')} does not apply to whole graphs")
    if request.source is None:
        _refuse_columns(request)
        return synthetic_collection()
    found = _read(request)
    if len(bare := found.names[np.diff(found.edge_ptr) == 0]):
        note = (
            f"{len(bare):,} of the graphs have no edge, and are kept. The first: "
            f"{', '.join(bare[:3])}."
        )
        return replace(found, notes=(*found.notes, note))
    return found


def _read(request: Data) -> GraphCollection:
    if isinstance(request.source, pd.DataFrame):
        return smiles.read(Frame(name_of(request), request.source), request.columns)
    if is_pyg_collection(request.source):
        _refuse_columns(request)
        return pyg.from_graphs(request.source)
    if len(paths := paths_of(request)) != 1:
        raise InputError(f"whole graphs are read from {_LAYOUTS}")
    if (path := paths[0]).is_dir():
        _refuse_columns(request)
        return tu.read(_only_indicator(path))
    if tu.PART.search(path.name) and tu.indicators(path.parent):
        raise InputError(f"{path}: is one file of a TU data set; name its folder")
    if path.exists() or not (name := path.as_posix()).startswith(PYG_PREFIX):
        return smiles.read(paths, request.columns)
    if not name.startswith(f"{PYG_PREFIX}MoleculeNet/"):
        _refuse_columns(request)
    try:
        return pyg.from_name(name.removeprefix(PYG_PREFIX), request.columns)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _only_indicator(folder: Path) -> Path:
    if len(found := tu.indicators(folder)) > 1:
        first, second = (each.relative_to(folder) for each in found[:2])
        raise InputError(
            f"{folder}: holds {len(found)} TU data sets, as {first} and {second} show; name a "
            "folder that holds one"
        )
    if not found:
        kind = other_kinds.by_content(folder)
        cause = f"seems to be {kind}" if kind else "holds no NAME_graph_indicator.txt"
        raise InputError(f"{folder}: {cause}. Whole graphs are read from {_LAYOUTS}")
    return found[0]


def _refuse_columns(request: Data) -> None:
    if request.columns:
        raise InputError("--column is for a table of SMILES, and these graphs are in none")
