"""What became of every row of an input: it is kept, or dropped for one cause.

The header and blank lines are not counted. `describe --json` has each file's `name`, `rows`, `kept`
and `dropped` under `inputs`, and the sums for transactions under `dropped`. It gives the amounts
under `total_value` and `value_unit`, and the classes of a graph under `class_counts` and
`no_label_words`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

#: Why a row is dropped, as words that follow a number of rows.
CAUSES = {
    "above_header": "above the header",
    "header": "that repeat the header",
    "empty": "with only empty cells",
    "comments": "that are comments",
    "delegatecall": "of the type delegatecall (which moves no ether)",
    "callcode": "of the type callcode (which moves no ether)",
    "staticcall": "of the type staticcall (which moves no ether)",
    "reward": "of the type reward (which has no sender)",
    "genesis": "of the type genesis (which has no sender)",
    "failed": "failed",
    "contract_creations": "with no receiver (contract creations)",
    "repeated": "that repeat another row",
    "other_tokens": "of other tokens",
    "other_chains": "of other chains",
    "totals": "of totals",
    "unlabelled": "that say unlabelled",
    "no_transaction": "of addresses with no transaction",
    "no_edge": "of nodes that have no edge, and so never arrive",
    "self_loops": "from a node to itself",
    "repeated_edges": "that repeat an edge, in either direction",
    "unknown_nodes": "that name a node with no features",
    "removals": "that remove an edge",
    "zeros": "with the weight 0",
    "bad_smiles": "whose SMILES is missing or cannot be parsed",
    "no_nodes": "of graphs with no node",
}
_MOST_LISTED = 12


@dataclass(frozen=True)
class RowCount:
    """The rows of one file, table or array, without its header and its blank lines."""

    name: str
    rows: int
    dropped: dict[str, int] = field(default_factory=dict)  # by the keys of `CAUSES`

    @property
    def kept(self) -> int:
        """How many rows are left."""
        return self.rows - sum(self.dropped.values())

    def dropping(self, **counts: Any) -> "RowCount":
        """With these rows dropped as well."""
        more = Counter({cause: int(count) for cause, count in counts.items()})
        return replace(self, dropped=dict(Counter(self.dropped) + more))

    def of_edges(self, loops: int, distinct: int) -> "RowCount":
        """For a list of edges, whose kept rows hold this many self-loops and distinct edges."""
        return self.dropping(self_loops=loops, repeated_edges=self.kept - loops - distinct)

    def of_nodes(self, nodes: np.ndarray, arrives: np.ndarray) -> "RowCount":
        """For a table whose kept rows are about these `nodes`, which index the mask `arrives`."""
        distinct = np.unique(nodes)
        return self.dropping(
            repeated=len(nodes) - len(distinct), no_edge=np.count_nonzero(~arrives[distinct])
        )

    def summary(self) -> dict[str, Any]:
        """As `sweep.describe --json` prints it."""
        return {"name": self.name, "rows": self.rows, "kept": self.kept, "dropped": self.dropped}


def total(name: str, counts: Sequence[RowCount]) -> RowCount:
    """Several inputs as one."""
    dropped: Counter[str] = Counter()
    for each in counts:
        dropped.update(each.dropped)
    return RowCount(name, sum(each.rows for each in counts), dict(dropped))


def in_words(dropped: Mapping[str, int]) -> str:
    """The counts of dropped rows, as a part of a sentence."""
    return ", ".join(f"{count:,} {CAUSES[cause]}" for cause, count in dropped.items() if count)


def counts_text(counts: Sequence[RowCount]) -> str:
    """One line for each input. The last line of a long list adds up the rest."""
    if len(counts) > _MOST_LISTED:
        rest = counts[_MOST_LISTED - 1 :]
        counts = [*counts[: _MOST_LISTED - 1], total(f"{len(rest):,} more files", rest)]
    lines = ["What became of the rows:"]
    for each in counts:
        dropped = f" Dropped: {in_words(each.dropped)}." if each.dropped else ""
        lines.append(f"  {each.name}: {each.kept:,} of {each.rows:,} kept.{dropped}")
    return "\n".join(lines)
