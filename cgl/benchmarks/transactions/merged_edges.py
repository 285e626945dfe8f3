"""The merged edges of a whole network, indexed once for all its merged graphs."""

from functools import cached_property

import numpy as np
import pandas as pd

from cgl.data.graphs import pointers
from cgl.data.transactions.network import TransactionNetwork


class MergedEdges:
    """An edge is a sender and a receiver with any transaction; a link is an edge seen from one end.

    Edges are in order of (source, target), and links in order of (end, other end).
    """

    def __init__(self, network: TransactionNetwork) -> None:
        self.network, size = network, len(network.accounts)
        keys, edge_of = np.unique(network.sender * size + network.receiver, return_inverse=True)
        self.edge_of = edge_of.astype(np.int32)  # of each transaction
        source, target = np.divmod(keys, size)
        self.source, self.target = source.astype(np.int32), target.astype(np.int32)
        links = np.concatenate([keys, target * size + source])
        order = np.argsort(links)
        links = links[order]
        self.link_edge = (order % len(keys)).astype(np.int32)
        self.link_other = (links % size).astype(np.int32)
        self.link_ptr = pointers(links // size, size)
        # Two equal links are an edge and its reverse. A self-transfer is its own.
        twin = np.flatnonzero(links[1:] == links[:-1])
        one, other = self.link_edge[twin], self.link_edge[twin + 1]
        self.reverse = np.full(len(keys), -1, np.int32)
        self.reverse[one], self.reverse[other] = other, one
        self.two_way = self.reverse >= 0

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def name_hash(self) -> np.ndarray:
        """A hash of each account's name."""
        return pd.util.hash_array(self.network.accounts, categorize=False)
