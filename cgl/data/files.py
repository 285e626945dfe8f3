"""Find and read the user's transaction and label files."""

from pathlib import Path

import pandas as pd

from cgl.data.network import Network
from cgl.data.synthetic import synthetic_network
from cgl.data.tables import Kind, read_columns
from cgl.errors import InputError

_ADDRESS = Kind(
    "CASE WHEN regexp_full_match({0}, '0[xX][0-9a-fA-F]+') THEN lower({0}) ELSE {0} END",
    "an address",
)
_TIME = Kind(
    """CASE WHEN abs(TRY_CAST({0} AS DOUBLE)) < 1e11 THEN CAST({0} AS DOUBLE)
            WHEN regexp_matches({0}, '^[0-9]{{4}}[-/]') THEN epoch(TRY_CAST({0} AS TIMESTAMPTZ))
       END""",
    "Unix time in seconds (not milliseconds) or a date such as 2018-04-03 12:00:00",
)
_AMOUNT = Kind(
    "CASE WHEN TRY_CAST({0} AS DOUBLE) BETWEEN 0 AND 1e300 THEN abs(CAST({0} AS DOUBLE)) END",
    "a number of 0 or more, with a decimal point and no unit or thousands separator",
)
_LABEL = Kind(
    """CASE WHEN TRY_CAST({0} AS DOUBLE) = 1 OR lower({0}) IN ('true', 'phishing') THEN 1
            WHEN TRY_CAST({0} AS DOUBLE) = 0 OR lower({0}) IN ('false', 'normal') THEN 0 END""",
    "1, true or phishing, or else 0, false or normal",
)


def load_network(data: Path | None, labels: Path | None) -> Network:
    """Read a transaction file or a folder that holds one. With no `data`, the synthetic network."""
    if data is None:
        if labels is not None:
            raise InputError("--labels needs --data: the synthetic network has its own labels")
        return synthetic_network()
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if data.is_dir():
        data, labels = _only(data, "transactions"), labels or _only(data, "labels")
    if labels is None:
        raise InputError(f"{data} holds transactions only: name the label file with --labels")
    columns = {"from": _ADDRESS, "to": _ADDRESS, "timestamp": _TIME, "value": _AMOUNT}
    network = Network.from_tables(read_columns(data, columns), known := _read_labels(labels))
    if network.unmatched_labels == len(known):
        raise InputError(f"{labels}: none of its {len(known)} addresses occurs in {data}")
    return network


def _only(folder: Path, stem: str) -> Path:
    found = sorted(folder.glob(f"{stem}.*"))
    if not found:
        raise InputError(f"{folder}: holds no {stem}.csv or {stem}.parquet")
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise InputError(f"{folder}: holds {names}; name the files with --data and --labels")
    return found[0]


def _read_labels(path: Path) -> pd.Series:
    table = read_columns(path, {"address": _ADDRESS, "label": _LABEL}).drop_duplicates()
    repeated = table["address"][table["address"].duplicated()]
    if len(repeated):
        first, second = table.index[table["address"] == repeated.iloc[0]]
        raise InputError(
            f"{path}, data rows {first} and {second}: {repeated.iloc[0]} has two different labels"
        )
    return table.set_index("address")["label"]
