"""The largest input that is taken. Most machines run out of memory before they reach these.

Limits:
    MOST_ROWS: Rows
    MOST_COLUMNS: Columns
    MOST_ROW_BYTES: Bytes in one row of a CSV file
    MOST_BYTES: Bytes in all files together
    MOST_PICKLE_BYTES: Bytes in a pickle
    MOST_JSON_BYTES: Bytes in one JSON file, once it is unpacked
    MOST_SAMPLE_NODES: Nodes in one sample
    MOST_GRAPHS: Graphs in a collection
    MOST_COLLECTION_NODES: Nodes in all graphs of a collection
    MOST_COLLECTION_FEATURES: Nodes times their features in a collection, and likewise for edges
    MOST_SMILES_LENGTH: Characters in one SMILES string
"""

from cgl.common.errors import InputError

MOST_ROWS = 100_000_000
MOST_COLUMNS = 20_000
MOST_ROW_BYTES = 16 * 10**6  # of one row of a CSV file
MOST_BYTES = 50 * 10**9
MOST_PICKLE_BYTES = 4 * 10**9  # in memory, a graph takes several times its file
MOST_JSON_BYTES = 4 * 10**9  # it is parsed in memory too
MOST_SAMPLE_NODES = 1_000_000
MOST_GRAPHS = 1_000_000
MOST_COLLECTION_NODES = 25_000_000
MOST_COLLECTION_FEATURES = 2 * 10**9
MOST_SMILES_LENGTH = 10_000


def check_rows(name: str, rows: int) -> None:
    """Raise `InputError` past the limit."""
    if rows > MOST_ROWS:
        raise InputError(f"{name}: has more than the limit of {MOST_ROWS:,} rows")


def check_columns(name: str, columns: int) -> None:
    """Raise `InputError` past the limit."""
    if columns > MOST_COLUMNS:
        raise InputError(f"{name}: has more than the limit of {MOST_COLUMNS:,} columns")


def check_bytes(name: str, size: int, most: int | None = None) -> None:
    """Raise `InputError` past `most`, or else past the limit for all files."""
    if size > (most := most or MOST_BYTES):
        raise InputError(f"{name}: {size / 1e9:.1f} GB is more than the limit of {most / 1e9:g} GB")


def check_collection(name: str, graphs: int = 0, nodes: int = 0, features: int = 0) -> None:
    """Raise `InputError` past a limit for many small graphs."""
    for count, most, what in (
        (graphs, MOST_GRAPHS, "graphs"),
        (nodes, MOST_COLLECTION_NODES, "nodes"),
        (features, MOST_COLLECTION_FEATURES, "values of features"),
    ):
        if count > most:
            raise InputError(f"{name}: has more than the limit of {most:,} {what}")
