"""From a PyG `Data` to the node and edge tables that `--data` reads."""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.common.writing import DRAFT, write_file
from cgl.io.pyg_labels import without_unknown
from cgl.io.request import Data
from cgl.io.streams import plain

_MASKS = {"train": "train_mask", "val": "val_mask", "test": "test_mask"}


def save_stream(data: Any, folder: str | os.PathLike[str]) -> None:
    """Write a `torch_geometric.data.Data` to a new folder, for `--data`.

    It needs `edge_index`, `y` (−1 where unlabelled) and `node_time` or `edge_time`; `time` stands
    for the one whose length it has. It may have `x`, `node_removed` and `edge_removed` (infinite
    for what stays), and all of `train_mask`, `val_mask` and `test_mask`. In PyG's Elliptic
    data, the label 2 is written as no label.
    Raises `InputError`, and writes nothing, if these make no stream.
    """
    folder = Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists; name a new or empty folder")
    tables = _tables(data)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder.parent) as scratch:
        (draft := Path(scratch, "stream")).mkdir()
        try:
            for name, table in tables.items():
                write_file(draft / f"{name}.parquet", table.to_parquet(index=False))
            plain.read(draft, Data())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(folder)) from None
        except InputError as error:
            cause = str(error).replace(f"{draft}{os.sep}", "").replace(f"{draft}: ", "")
            raise InputError(f"the Data makes no stream (rows count from 1): {cause}") from None
        draft.replace(folder)


def _tables(data: Any) -> dict[str, pd.DataFrame]:
    def array(name: str) -> np.ndarray:
        if name not in data:
            raise InputError(f"the Data has no {name}")
        value = data[name]
        return value.detach().to_dense().cpu().numpy() if hasattr(value, "detach") else value

    def column(name: str, length: int) -> np.ndarray:
        if (values := np.asarray(array(name))).shape not in ((length,), (length, 1)):
            raise InputError(f"the Data's {name} has the shape {values.shape}, not ({length},)")
        return values.ravel()

    source, target = array("edge_index")
    count = len(array("y"))
    y = column("y", count)
    known = without_unknown(data, y)
    nodes = pd.DataFrame({"id": np.arange(count), "label": y if known is None else known})
    edges = pd.DataFrame({"source": source, "target": target})
    for kind, table in {"node": nodes, "edge": edges}.items():
        if f"{kind}_time" in data:
            table["time"] = column(f"{kind}_time", len(table))
        elif "time" in data and len(array("time")) == len(table):
            if len(nodes) == len(edges):
                raise InputError("the Data's time fits nodes and edges; use node_time or edge_time")
            table["time"] = column("time", len(table))
        if f"{kind}_removed" in data:
            removed = pd.Series(column(f"{kind}_removed", len(table)))
            table["removed"] = removed.mask(removed == np.inf)
    if any(mask in data for mask in _MASKS.values()):
        if missing := [mask for mask in _MASKS.values() if mask not in data]:
            raise InputError(f"the Data has no {missing[0]}; give all three masks, or none")
        masks = np.stack([column(mask, count) for mask in _MASKS.values()]).astype(bool)
        if (twice := masks.sum(axis=0) > 1).any():
            raise InputError(f"the Data's node {twice.argmax()} is in two splits")
        nodes["split"] = np.select(list(masks), list(_MASKS), "")
    if "x" in data:
        if len(x := array("x")) != count:
            raise InputError(f"the Data's x has {len(x)} rows, and its y has {count}")
        nodes = nodes.join(pd.DataFrame(x.reshape(count, -1).astype(np.float32)).add_prefix("x"))
    return {"nodes": nodes, "edges": edges}
