"""The merged edges of a whole network, indexed once for all its merged graphs."""

from functools import cached_property

import numpy as np
import pandas as pd

from cgl.common.arrays import pointers
from cgl.common.sorting import sorted_order
from cgl.io.transactions.network import TransactionNetwork


class MergedEdges:
    """An edge is a sender and a receiver with any transaction; a link is an edge seen from one end.

    Edges are in order of (source, target), and links in order of (end, other end).
    """

    def __init__(self, network: TransactionNetwork) -> None:
        self.network, size = network, len(network.accounts)
        self.source, self.target, self.edge_of = network.edges  # the last, of each transaction
        ends = np.concatenate([self.source, self.target])
        others = np.concatenate([self.target, self.source])
        links = ends.astype(np.int64) * size + others
        order = sorted_order(links)
        links = links[order]
        self.link_edge = order.astype(np.int32) % len(self)
        self.link_other = others[order]
        self.link_ptr = pointers(ends, size)
        # Two equal links are an edge and its reverse. A self-transfer is its own.
        twin = np.flatnonzero(links[1:] == links[:-1])
        one, other = self.link_edge[twin], self.link_edge[twin + 1]
        self.reverse = np.full(len(self), -1, np.int32)
        self.reverse[one], self.reverse[other] = other, one
        self.two_way = np.flatnonzero(self.reverse >= 0)  # the edges that have a reverse

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def name_hash(self) -> np.ndarray:
        """A hash of each account's name."""
        return pd.util.hash_array(self.network.accounts, categorize=False)
