"""Tables of transactions in any layout, as one clean table."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.cells import Frame
from cgl.io.request import Data
from cgl.io.row_counts import RowCount, in_words
from cgl.io.transactions import units
from cgl.io.transactions.chains import ETHEREUM, choose_chain
from cgl.io.transactions.labels import merged, no_labels
from cgl.io.transactions.layouts import MORE_THAN_ALL_ETHER, NEEDED, Scale
from cgl.io.transactions.log_parts import (
    CAUSES,
    FAILED,
    OTHER_CHAIN,
    OTHER_TOKEN,
    REPEATED,
    Part,
    read_parts,
)
from cgl.io.transactions.network import PHISHING
from cgl.io.transactions.repeats import find_repeats, selected
from cgl.io.transactions.units import Unit

_MOST_WARNINGS = 3


@dataclass(frozen=True)
class Transactions:
    """The rows that count, and what became of the others."""

    table: pd.DataFrame  # from, to, timestamp (Unix seconds), value
    unit: str  # of the values
    labels: pd.Series  # those that stand in the log itself, if they were asked for
    files: list[RowCount]
    notes: list[str]
    columns: list[str]  # sentences that say which were taken for the ends and the times


def read_transactions(
    sources: list[Path] | Frame, data: Data, name: str, needs_labels: bool
) -> Transactions:
    """Keep the successful transfers of one token, each once. `name` stands for all the sources."""
    notes: list[str] = []
    parts: list[Part] = []
    files: list[RowCount] = []
    count = 0
    for part in read_parts(sources, data, needs_labels, notes):
        part.rows["file"] += len(files)
        parts.append(part)
        files += part.files
        count += len(part.rows)
        limits.check_rows(f"{part.name}, with the files before it", count)
    if not count:
        raise InputError(f"{name}: has no rows below its header")
    chain, unit = _keep_one_unit(parts, data, name)
    every = pd.concat([part.rows for part in parts], ignore_index=True)
    cause = every["cause"].to_numpy(copy=True)
    repeats, doubtful = find_repeats(every, cause == 0)
    cause[repeats] = REPEATED
    if len(doubtful) and data.overlap is None:
        raise InputError(_overlap_question(every, cause == 0, doubtful, files))
    if data.overlap == "merge":
        cause[doubtful] = REPEATED
    if cause.all():
        advice = _advice(parts[0], cause)
        raise InputError(f"{name}: every row was dropped: {in_words(_counts(cause))}.{advice}")
    notes = _warnings(parts, cause) + notes
    labels = no_labels()
    for part in parts if needs_labels else []:
        labels = merged(labels, part.labels, f"{part.name} and the files before it")
    scales = {part.scale for part in parts}
    taken = "The sources are in {from!r}, the targets in {to!r}, and the times in {timestamp!r}."
    columns = dict.fromkeys(taken.format_map(part.headers) for part in parts)
    del parts, part
    table = selected(every[NEEDED], cause == 0) if cause.any() else every[NEEDED]
    notes += _scale_notes(unit, scales, table["value"].max(), data)
    return Transactions(
        table,
        _unit_name(chain, unit),
        labels[labels == PHISHING],
        _with_causes(files, every["file"].to_numpy(), cause),
        list(dict.fromkeys(notes)),
        list(columns),
    )


def _overlap_question(
    rows: pd.DataFrame, kept: np.ndarray, doubtful: np.ndarray, files: list[RowCount]
) -> str:
    example = rows.iloc[doubtful[0]]
    equal = (rows[NEEDED] == example[NEEDED]).all(axis=1) & kept & (rows["hash"] == 0)
    earlier, later = files[rows["file"][equal.idxmax()]], files[example["file"]]
    return (
        f"{later.name}: a transfer from {example['from']} to {example['to']} also stands in "
        f"{earlier.name}, with the same time and amount and no hash to tell them apart (such rows "
        f"in all files: {len(doubtful):,}). If the files overlap, give --overlap merge to count "
        "those once. If they are different transfers, give --overlap keep. If the files do have "
        "hashes, name that column with --column hash=NAME"
    )


def _counts(cause: np.ndarray) -> dict[str, int]:
    found = np.bincount(cause[cause > 0], minlength=len(CAUSES) + 1)[1:].tolist()
    return dict(zip(CAUSES, found, strict=True))


def _with_causes(files: list[RowCount], file: np.ndarray, cause: np.ndarray) -> list[RowCount]:
    """`file` is in order."""
    causes = np.split(cause, np.searchsorted(file, np.arange(1, len(files), dtype=file.dtype)))
    return [each.dropping(**_counts(own)) for each, own in zip(files, causes, strict=True)]


def _keep_one_unit(parts: list[Part], data: Data, name: str) -> tuple[str, Unit]:
    """Mark the rows of all other chains and tokens as dropped."""
    rows: Counter[tuple[str, Unit]] = Counter()
    chains: Counter[str] = Counter()
    for part in parts:
        counts = np.bincount(part.unit).tolist() if len(part.units) > 1 else [len(part.rows)]
        for (on, unit), count in zip(part.units, counts, strict=False):
            rows[on, unit] += count
            chains[on] += count
    chain = choose_chain(+chains, data.chain, name)
    on_chain = Counter({unit: count for (on, unit), count in rows.items() if on == chain})
    chosen = units.choose(+on_chain, data.token, name)
    for part in parts:
        causes = [
            OTHER_CHAIN if on != chain else OTHER_TOKEN if unit not in chosen else 0
            for on, unit in part.units
        ]
        if any(causes):
            cause = np.array(causes, np.int8)[part.unit]
            part.rows["cause"] = np.where(cause > 0, cause, part.rows["cause"])
    return chain, next((unit for unit in chosen if unit.symbol), chosen[0])


def _unit_name(chain: str, unit: Unit) -> str:
    if chain == ETHEREUM:
        return str(unit)
    where = f"chain {chain}" if chain.isdecimal() else chain[:80]
    return f"{'coins' if unit == Unit() else unit} on {where}"


def _warnings(parts: list[Part], cause: np.ndarray) -> list[str]:
    """One for each table that lost most of its rows, not counting those that were not chosen."""
    warnings = []
    ends = np.cumsum([len(part.rows) for part in parts])
    for part, own in zip(parts, np.split(cause, ends[:-1]), strict=True):
        own = own[(own != OTHER_TOKEN) & (own != OTHER_CHAIN)]
        if (lost := np.count_nonzero(own)) > len(own) / 2:
            warnings.append(
                f"WARNING: most rows of {part.name} were dropped, {lost:,} of {len(own):,}: "
                f"{in_words(_counts(own))}.{_advice(part, own)}"
            )
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        warnings[_MOST_WARNINGS:] = [f"WARNING: so were most rows of {more:,} more files."]
    return warnings


def _advice(part: Part, cause: np.ndarray) -> str:
    return part.failure_advice if (cause == FAILED).any() else ""


def _scale_notes(unit: Unit, scales: set[Scale], largest: float, data: Data) -> list[str]:
    if unit.raw:
        return [
            "The amounts are in the token's smallest unit, since the file does not give its "
            "decimals. To count whole tokens, give --token-decimals."
        ]
    if data.token_decimals and "exported" in scales:
        return ["An explorer's export counts whole tokens, so it ignores --token-decimals."]
    if "unknown" not in scales or largest <= MORE_THAN_ALL_ETHER:
        return []
    if unit == Unit():
        return ["Some amounts exceed all ether. If they are in wei, give --value-unit wei."]
    return [
        "Some amounts exceed a billion. If they are in a token's smallest unit, give "
        "--token-decimals."
    ]
