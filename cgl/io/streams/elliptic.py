"""Elliptic's three CSV files.

They are `elliptic_txs_features.csv`, `elliptic_txs_classes.csv` and `elliptic_txs_edgelist.csv`, in
the folder or in `raw/`. The column of time steps is not used as a feature. Illicit nodes get class
1, and licit ones class 0.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io.numbers import read_numbers
from cgl.io.stream import NEVER, Stream
from cgl.io.streams.named import open_named
from cgl.io.values import Kind

_FEATURES = "elliptic_txs_features.csv"
_ID = Kind(
    "TRY_CAST(regexp_extract({0}, '^([0-9]+)([.]0+)?$', 1) AS BIGINT)", "a transaction's number"
)
_CLASS = Kind(
    "CASE lower({0}) WHEN '1' THEN '1' WHEN '2' THEN '0' WHEN 'unknown' THEN '' END",
    "1 (illicit), 2 (licit) or unknown",
)


def read(folder: Path) -> Stream:
    """Illicit is class 1 and licit class 0. The time step is no feature."""
    nodes = read_numbers(folder / _FEATURES, ",")
    if nodes.values.shape[1] < 3:
        raise InputError(f"{nodes.path}: each line needs an id, a time step and features")
    known = pd.Index(nodes.whole(0))
    nodes.refuse(known.duplicated(), lambda row: f"transaction {known[row]} is listed twice")
    time = nodes.whole(1)
    added = time - time.min()

    labels = np.full(len(known), "", object)
    written = labels.copy()
    with open_named(folder / "elliptic_txs_classes.csv", "txid") as file:
        rows = file.named({"txid": _ID, "class": _CLASS})
        classes = rows.drop_duplicates()
        file.refuse(classes["txid"].duplicated(), lambda r: f"{classes['txid'][r]} has two classes")
        listed = file.positions(classes["txid"], known, _FEATURES)
        labels[listed] = classes["class"]
        written[listed] = file.texts("class")[classes.index]
        count = file.row_counts()[0].dropping(repeated=len(rows) - len(classes))
    tables = [(nodes.count, np.arange(len(known))), (count, listed)]

    with open_named(folder / "elliptic_txs_edgelist.csv", "txid1") as file:
        table = file.named({"txid1": _ID, "txid2": _ID})
        ends = np.stack([file.positions(table[name], known, _FEATURES) for name in table])
        (count,) = file.row_counts()
    edges = np.vstack([ends, added[ends].max(axis=0), np.full(len(table), NEVER)])
    lives = np.stack([added, np.full(len(known), NEVER)])
    x = nodes.values[:, 2:].astype(np.float32)
    steps = int(added.max()) + 1
    stream = Stream.of(
        known.to_numpy(), labels, None, x, lives, edges, steps, written_labels=written
    )
    return stream.counting(known.to_numpy(), tables, count)
