"""The paths that `--data` names, and what tables call them."""

import os
from pathlib import Path

import pandas as pd

from cgl.io.request import PYG_PREFIX, Data, is_pyg_collection, is_pyg_graph


def paths_of(data: Data) -> list[Path]:
    """What `source` names, as it was given."""
    source = data.source
    if source is None or isinstance(source, pd.DataFrame) or is_pyg_graph(source):
        return []
    if is_pyg_collection(source):
        return []
    return [Path(source)] if isinstance(source, str | os.PathLike) else list(map(Path, source))


def name_of(data: Data) -> str:
    """What tables call the data: their file or folder, or the folder that holds several."""
    if isinstance(data.source, pd.DataFrame):
        return "DataFrame"
    if is_pyg_graph(data.source):
        return "PyG Data"
    if is_pyg_collection(data.source):
        return "PyG graphs"
    if (given := paths_of(data)) and str(given[0]).startswith(PYG_PREFIX):
        return given[0].name.removeprefix(PYG_PREFIX)
    paths = [(each if each.exists() else each.parent).resolve() for each in paths_of(data)]
    return Path(os.path.commonpath(paths)).name or "data" if paths else "synthetic"
