"""Random transaction tables for the benchmark's tests."""

import numpy as np
import pandas as pd

from cgl.io.transactions.network import TransactionNetwork


def random_tables(seed, accounts=90, rows=400):
    """Accounts arrive one by one. Repeats, two-way pairs, self-transfers and ties all occur."""
    rng = np.random.default_rng(seed)
    names = np.array([f"a{i}" for i in rng.permutation(accounts)])
    newest = np.arange(rows) * accounts // rows
    ends = np.stack([newest, np.maximum(newest - rng.geometric(0.12, rows) + 1, 0)], axis=1)
    again = rng.random(rows) < 0.15
    ends[again, 0] = rng.integers(newest[again] + 1)
    ends = rng.permuted(ends, axis=1)
    transactions = pd.DataFrame(
        {
            "from": names[ends[:, 0]],
            "to": names[ends[:, 1]],
            "timestamp": np.arange(rows) // 3,
            "value": rng.integers(0, 1000, rows) / 8,
        }
    )
    labels = pd.Series(np.resize([1, 0, -1, 0], accounts), names)
    return transactions, labels[labels >= 0]


def random_network(seed, **sizes):
    return TransactionNetwork.from_tables(*random_tables(seed, **sizes))
