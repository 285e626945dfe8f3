"""The rows of a log that repeat a transfer, as overlapping exports do.

Two rows with the same sender, receiver, time and amount count once if they have the same hash,
unless both give their place in the transaction and it differs. If only one has a hash, they count
once if they stand in different files. Otherwise equal rows of one file count twice.

Equal rows of different files that both lack a hash are refused, until `--overlap` says what they
are. With `merge` the files overlap, and a row counts as often as it stands in the file that has it
most often. With `keep` they are different transfers, and all count.
"""

import numpy as np
import pandas as pd

from cgl.io.transactions.layouts import NEEDED

#: The `index` of a row whose table does not say where in its transaction a transfer stands.
NO_INDEX = np.uint64(1)


def find_repeats(rows: pd.DataFrame, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the `kept` rows that repeat another, and of those that do if files overlap.

    `rows` has the needed columns, `file`, `hash` (0 for none) and `index`, and counts from 0.
    A row is a repeat if it agrees with another in all that both of them tell.
    """
    hashes = rows["hash"][kept & (rows["hash"] != 0)]
    same_hash = _only(rows, hashes.index[hashes.duplicated(keep=False)])
    placed = same_hash["index"] != NO_INDEX
    also_placed = placed.groupby([same_hash[name] for name in (*NEEDED, "hash")]).transform("any")
    again = same_hash.duplicated([*NEEDED, "hash", "index"]) | (also_placed & ~placed)
    repeats = again.index[again].to_numpy()
    if len(hashes) == np.count_nonzero(kept) or not rows["file"].any():
        return repeats, repeats[:0]
    others = kept.copy()
    others[repeats] = False
    without_hash, doubtful = _without_hash(rows, others)
    return np.concatenate([repeats, without_hash]), doubtful


def selected(rows: pd.DataFrame, mask: np.ndarray) -> pd.DataFrame:
    """As `rows[mask]`, for which Arrow would first copy each column of text into one piece."""
    columns = {name: rows[name].array[mask] for name in rows}
    return pd.DataFrame(columns, rows.index[mask], copy=False)


def _only(rows: pd.DataFrame, positions: pd.Index) -> pd.DataFrame:
    mask = np.zeros(len(rows), bool)
    mask[positions] = True
    return selected(rows, mask)


def _without_hash(rows: pd.DataFrame, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row stands for one equal row without a hash in every other file."""
    numbers = rows.loc[kept, ["timestamp", "value"]]
    alike = _only(rows, numbers.index[numbers.duplicated(keep=False)])  # numbers compare quickly
    content, file, hashed = alike.groupby(NEEDED).ngroup(), alike["file"], alike["hash"] != 0
    elsewhere = hashed.groupby(content).transform("sum")
    elsewhere -= hashed.groupby([content, file]).transform("sum")
    again = ~hashed & (hashed.groupby([content, file, hashed]).cumcount() < elsewhere)
    left = ~hashed & ~again
    copy = file[left].groupby([content[left], file[left]]).cumcount()
    doubtful = pd.DataFrame({"content": content[left], "copy": copy}).duplicated()
    return again.index[again].to_numpy(), doubtful.index[doubtful].to_numpy()
