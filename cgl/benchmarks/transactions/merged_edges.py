"""The merged edges of a whole network, indexed once for all its merged graphs."""

from functools import cached_property

import numpy as np
import pandas as pd

from cgl.common.arrays import pointers
from cgl.common.sorting import sorted_order
from cgl.io.transactions.network import TransactionNetwork


class MergedEdges:
    """One edge for each sender and receiver that have a transaction, and a list of half-edges.

    Edges are in order of (source, target). Each has two half-edges, one at either end. Those at
    account i are `half_ptr[i]:half_ptr[i + 1]`, in order of their other end.
    """

    def __init__(self, network: TransactionNetwork) -> None:
        self.network, size = network, len(network.accounts)
        self.source, self.target, self.edge_of = network.edges  # the last, of each transaction
        ends = np.concatenate([self.source, self.target])
        others = np.concatenate([self.target, self.source])
        keys = ends.astype(np.int64) * size + others
        order = sorted_order(keys)
        keys = keys[order]
        self.edge_of_half = order.astype(np.int32) % len(self)
        self.other_end = others[order]
        self.half_ptr = pointers(ends, size)
        # Two half-edges with equal keys are an edge and its reverse. A self-transfer is its own.
        twin = np.flatnonzero(keys[1:] == keys[:-1])
        one, other = self.edge_of_half[twin], self.edge_of_half[twin + 1]
        self.reverse = np.full(len(self), -1, np.int32)
        self.reverse[one], self.reverse[other] = other, one
        self.two_way = np.flatnonzero(self.reverse >= 0)  # the edges that have a reverse

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def name_hash(self) -> np.ndarray:
        """A hash of each account's name."""
        return pd.util.hash_array(self.network.accounts, categorize=False)
