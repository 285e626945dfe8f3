"""Find and read the user's data."""

from pathlib import Path

import pandas as pd

from cgl.data.network import Network
from cgl.data.stream import Stream
from cgl.data.streams import read_stream
from cgl.data.streams.synthetic import synthetic_stream
from cgl.data.synthetic import synthetic_network
from cgl.data.tables import ADDRESS, Kind, only_file, read_columns
from cgl.errors import InputError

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


def load_data(data: Path | None, labels: Path | None, benchmark: str) -> Network | Stream:
    """Whichever `data` holds. With no `data`, the benchmark's synthetic default."""
    if data is None and labels is None and benchmark == "nodes":
        return synthetic_stream()
    if data is not None and not any(data.glob("transactions.*")) and (found := read_stream(data)):
        if labels is not None:
            raise InputError(f"--labels is for transactions; the stream {data} has its own labels")
        return found
    if data is not None and data.is_dir() and not any(data.glob("transactions.*")):
        raise InputError(
            f"{data}: holds no transactions.csv or transactions.parquet, and no node stream. "
            "If its subfolders hold the data, name them with --set dataset=NAME,NAME"
        )
    return load_network(data, labels)


def load_network(data: Path | None, labels: Path | None) -> Network:
    """Read a transaction file or a folder that holds one. With no `data`, the synthetic network."""
    if data is None:
        if labels is not None:
            raise InputError("--labels needs --data: the synthetic data have their own labels")
        return synthetic_network()
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if data.is_dir():
        remedy = "name the files with --data and --labels"
        folder, data = data, only_file(data, "transactions", remedy)
        labels = labels or only_file(folder, "labels", remedy)
    if labels is None:
        raise InputError(f"{data} holds transactions only: name the label file with --labels")
    columns = {"from": ADDRESS, "to": ADDRESS, "timestamp": _TIME, "value": _AMOUNT}
    network = Network.from_tables(read_columns(data, columns), known := _read_labels(labels))
    if network.unmatched_labels == len(known):
        raise InputError(f"{labels}: none of its {len(known)} addresses occurs in {data}")
    return network


def _read_labels(path: Path) -> pd.Series:
    table = read_columns(path, {"address": ADDRESS, "label": _LABEL}).drop_duplicates()
    repeated = table["address"][table["address"].duplicated()]
    if len(repeated):
        first, second = table.index[table["address"] == repeated.iloc[0]]
        raise InputError(
            f"{path}, data rows {first} and {second}: {repeated.iloc[0]} has two different labels"
        )
    return table.set_index("address")["label"]
