"""One small log, for tests to write in the layouts of public tools."""

import pandas as pd

from cgl.io.request import Data
from cgl.io.transactions.files import load_network
from cgl.io.transactions.network import TransactionNetwork

A, B, C, D = (f"0x{letter * 40}" for letter in "abcd")
LOG = pd.DataFrame(
    {
        "from": [A, B, C, D],
        "to": [B, C, A, A],
        "timestamp": [1500000000, 1500086400, 1500172800, 1500259200],
        "value": [1.25, 0.0, 1234.5, 20.0],
    }
)
ETL_NAMES = {"from": "from_address", "to": "to_address", "timestamp": "block_timestamp"}


def smallest(decimals):
    """The amounts in their smallest unit, as integers of any size."""
    return pd.Series([int(100 * value) * 10 ** (decimals - 2) for value in LOG["value"]], dtype="O")


def fingerprint(log=LOG, labels=None):
    return TransactionNetwork.from_tables(log, pd.Series(labels or {A: 1})).fingerprint


def load(source, labels=(A,), **options):
    return load_network(Data(source, labels, cache=False, **options))


def saved(path, content):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
