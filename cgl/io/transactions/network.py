"""A transaction network as flat arrays."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cgl.common.arrays import UNLABELLED
from cgl.common.sorting import numbered, sorted_order
from cgl.io.row_counts import RowCount, in_words, total

PHISHING, NORMAL = 1, 0
_ALWAYS_COUNTED = ("failed", "contract_creations", "repeated")


@dataclass(frozen=True)
class Reading:
    """What became of the user's files."""

    logs: list[RowCount] = field(default_factory=list)  # one for each table of transactions
    label_lists: list[RowCount] = field(default_factory=list)
    files: int = 0
    unmatched: list[str] = field(default_factory=list)  # the first labels that match no account
    notes: list[str] = field(default_factory=list)
    value_unit: str = "ether"
    date_problem: str = ""  # why the labels' column of dates could not be read

    @property
    def rows(self) -> int:
        """How many rows all tables of transactions have."""
        return sum(each.rows for each in self.logs)

    @property
    def dropped(self) -> dict[str, int]:
        """How many of those were dropped, by the cause."""
        return dict.fromkeys(_ALWAYS_COUNTED, 0) | total("", self.logs).dropped


@dataclass(frozen=True, eq=False)
class TransactionNetwork:
    """Accounts in order of name and transactions in order of time, so row order never matters."""

    accounts: np.ndarray  # [A] names
    label: np.ndarray  # [A] PHISHING, NORMAL or UNLABELLED
    sender: np.ndarray  # [T] index into accounts
    receiver: np.ndarray  # [T]
    time: np.ndarray  # [T] Unix seconds
    amount: np.ndarray  # [T]
    synthetic: bool = False
    unmatched_labels: int = 0  # labelled addresses that have no transaction
    reading: Reading = field(default_factory=Reading)
    reported: np.ndarray | None = None  # [A] Unix seconds at which each label became known, or NaN

    @classmethod
    def from_tables(
        cls, transactions: pd.DataFrame, labels: pd.Series, synthetic: bool = False
    ) -> "TransactionNetwork":
        """From clean `from`, `to`, `timestamp`, `value` columns, and 0/1 labels by address."""
        ends, accounts = numbered(pd.concat([transactions["from"], transactions["to"]]))
        sender, receiver = ends.reshape(2, -1)
        time = transactions["timestamp"].to_numpy(np.float64)
        amount = transactions["value"].to_numpy(np.float64)
        order = _in_order(time, sender, receiver, amount)
        label, listed = np.full(len(accounts), UNLABELLED, np.int8), accounts.isin(labels.index)
        label[listed] = labels.reindex(accounts[listed]).to_numpy(np.int8)
        return cls(
            accounts.to_numpy(object),
            label,
            sender[order].astype(np.int64),
            receiver[order].astype(np.int64),
            time[order],
            amount[order],
            synthetic=synthetic,
            unmatched_labels=len(labels) - int((label != UNLABELLED).sum()),
        )

    @property
    def inputs(self) -> tuple[RowCount, ...]:
        """What became of the rows of each input."""
        return (*self.reading.label_lists, *self.reading.logs)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, whatever file it came from."""
        digest = hashlib.sha256(json.dumps(self.accounts.tolist()).encode())
        for column in (self.label, self.sender, self.receiver, self.time, self.amount):
            digest.update(np.ascontiguousarray(column).data)
        if self.reported is not None:
            digest.update(np.nan_to_num(self.reported, nan=np.inf).data)
        return digest.hexdigest()

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct senders and receivers as pairs, in order, and each transaction's pair."""
        keys = self.sender * len(self.accounts) + self.receiver
        order = sorted_order(keys)
        keys = keys[order]
        first = np.ones(len(keys), bool)
        first[1:] = keys[1:] != keys[:-1]
        edge_of = np.empty(len(keys), np.int32)
        edge_of[order] = np.cumsum(first, dtype=np.int32) - 1
        source, target = np.divmod(keys[first], len(self.accounts))
        return source.astype(np.int32), target.astype(np.int32), edge_of

    @cached_property
    def components(self) -> np.ndarray:
        """The weakly connected component of each account, numbered from 0."""
        source, target, _ = self.edges
        links = np.ones(len(source)), (source, target)
        shape = (len(self.accounts),) * 2
        return connected_components(coo_array(links, shape=shape), directed=False)[1]

    @cached_property
    def activity(self) -> np.ndarray:
        """How often each account has sent or received."""
        size = len(self.accounts)
        return np.bincount(self.sender, None, size) + np.bincount(self.receiver, None, size)

    @cached_property
    def born(self) -> np.ndarray:
        """The time of each account's first transaction."""
        first = np.full(len(self.accounts), np.inf)
        np.minimum.at(first, self.sender, self.time)
        np.minimum.at(first, self.receiver, self.time)
        return first

    def largest_component(self) -> "TransactionNetwork":
        """The weakly connected component with the most accounts."""
        inside = self.components == np.bincount(self.components).argmax()
        if inside.all():
            return self
        return self.part(inside, inside[self.sender])

    def part(self, inside: np.ndarray, kept: np.ndarray) -> "TransactionNetwork":
        """From a mask of the accounts, and one of the transactions among them."""
        renumber = np.cumsum(inside) - 1
        return replace(
            self,
            accounts=self.accounts[inside],
            label=self.label[inside],
            reported=None if self.reported is None else self.reported[inside],
            sender=renumber[self.sender[kept]],
            receiver=renumber[self.receiver[kept]],
            time=self.time[kept],
            amount=self.amount[kept],
        )

    def notes(self) -> list[str]:
        """What the files held that the network does not."""
        reading, notes = self.reading, []
        if dropped := in_words(reading.dropped):
            notes.append(f"Of {reading.rows:,} rows, these were dropped: {dropped}.")
        if reading.unmatched:
            notes.append(
                f"Labelled addresses with no transaction: {self.unmatched_labels:,}, "
                f"such as {reading.unmatched[0][:80]}."
            )
        return notes + reading.notes

    def counts(self) -> dict[str, int]:
        """How many transactions, accounts and phishing accounts there are."""
        return {
            "transactions": len(self.time),
            "accounts": len(self.accounts),
            "positives": int((self.label == PHISHING).sum()),
        }


def _in_order(time: np.ndarray, sender: np.ndarray, *rest: np.ndarray) -> np.ndarray:
    """As a `np.lexsort` by these keys, which is slow, and so left to the rows that tie on two."""
    key = _ticks(time) * (int(sender.max(initial=0)) + 1) + sender
    order = sorted_order(key)
    same = np.diff(key[order]) == 0
    tied = np.append(same, False) | np.append(False, same)
    rows = order[tied]
    order[tied] = rows[np.lexsort([each[rows] for each in (*rest[::-1], key)])]
    return order


def _ticks(time: np.ndarray) -> np.ndarray:
    """Whole numbers below 2³², in the order of the times and equal where those are."""
    if len(time) and time.max() - time.min() < 2**32 and (time == np.floor(time)).all():
        return (time - time.min()).astype(np.int64)
    return np.unique(time, return_inverse=True)[1]
