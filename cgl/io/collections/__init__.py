"""Sources of many small graphs, each of which has its own labels."""

import pandas as pd

from cgl.io.cells import Frame
from cgl.io.collections import smiles
from cgl.io.collections.collection import GraphCollection
from cgl.io.collections.synthetic import synthetic_collection
from cgl.io.finding import name_of, paths_of
from cgl.io.request import Data


def is_collection(request: Data) -> bool:
    """Whether only this package can read what `request` names."""
    return "smiles" in request.columns


def load_collection(request: Data) -> GraphCollection:
    """Whichever layout `request` has. With no source, synthetic graphs."""
    if request.source is None:
        return synthetic_collection()
    if isinstance(request.source, pd.DataFrame):
        return smiles.read(Frame(name_of(request), request.source), request.columns)
    return smiles.read(paths_of(request), request.columns)
