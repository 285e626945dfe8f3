"""A table with a column of SMILES and columns of labels, as in MoleculeNet.

The labels are the columns of 0 and 1, or else the one column of classes. Columns of ids, names and
measurements are passed over, and named in a note. If that leaves a doubt, choose the labels with
`--column label=NAME`, or `label=NAME,NAME` for several; put a name with a comma in double quotes.
`--column smiles=NAME` names the molecules' column, and `--column id=NAME` that of their ids.
Without a column of distinct ids, a molecule is called by its row, from 1.

Rows keep their order, also those with no label. A row whose SMILES cannot be parsed is dropped and
counted, and if most rows are such, the table is refused.
"""

import csv
import re
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.cells import Frame, Source, form_of
from cgl.io.collections import molecules
from cgl.io.collections.collection import GraphCollection
from cgl.io.collections.labels import LabelColumn, Labels
from cgl.io.edges.layouts import names_edges
from cgl.io.tables import Column, Table, bare, open_table
from cgl.io.text import first_rows
from cgl.io.values import Kind

#: The headers of a column of SMILES. The last counts only where no other is there.
HEADERS = ("smiles", "cano_smiles", "canonical_smiles", "isomeric_smiles", "smiles_string", "mol")
_ID = re.compile(r"(?i)(.*[\W_])?(mol|compound|chembl|c)?id|name")
_NO_LABELS = re.compile(r"(?i)|unnamed: \d+|index|num|no\.?|row|split|set|fold")
_TEXT = Kind("coalesce(nfc_normalize({0}), '')", "any text")
_MOST_SHOWN = 8


def header_score(row: list[str], columns: Mapping[str, str]) -> int:
    """Whether this row names the column of SMILES."""
    names = [columns["smiles"]] if "smiles" in columns else HEADERS
    return int(not set(map(bare, names)).isdisjoint(map(bare, row)))


def has_smiles(source: Source) -> bool:
    """Whether its header names a column of SMILES, and not the ends and times of edges."""
    score = partial(header_score, columns={})
    if isinstance(source, Frame):
        rows = [list(map(str, source.table.columns))]
    elif form_of(source[0]) == "text":  # of which only the beginning is read
        rows = first_rows(source[0], score)[1]
    else:
        with open_table(source, score) as table:
            rows = table.head
    # Below the first row, one with a number is data, in which MOL may be the symbol of a token.
    headers = rows[:1] + [row for row in rows if not any(cell[:1].isdigit() for cell in row)]
    return any(score(row) and not names_edges(row, {}) for row in headers)


def read(source: Source, columns: Mapping[str, str]) -> GraphCollection:
    """`columns` are the roles that the user gave."""
    with open_table(source, partial(header_score, columns=columns)) as table:
        table.find_header()
        at = _smiles_column(table, columns)
        cells = table.read({str(i): Column(i, [_TEXT]) for i in range(len(table.headers))})
        cells.columns = range(len(table.headers))
        if cells.empty:
            raise InputError(f"{table.name}: has no rows below its header")
        limits.check_collection(table.name, graphs=len(cells))
        too_long = f"a SMILES is longer than the limit of {limits.MOST_SMILES_LENGTH:,} characters"
        table.refuse(cells[at].str.len() > limits.MOST_SMILES_LENGTH, lambda _: too_long)

        found = molecules.parse(table.name, cells[at])
        notes = _dropped(table, cells[at], found.parsed, at)
        cells = cells[found.parsed]  # so that a row of totals, say, adds no class

        id_at = _id_column(table, cells, columns)
        others = [i for i in cells.columns if i not in (at, id_at)]
        chosen = _label_columns(table, cells[others], columns)
        labels = Labels.of(
            table.name, list(chosen.values()), lambda row: table.place(cells.index[row])
        )
        notes += labels.notes
        if unused := [i for i in others if i not in chosen]:
            shown = _listed([table.headers[i] or f"column {i + 1}" for i in unused])
            notes += (f"These columns are not used: {shown}. --column label= chooses the labels.",)

        names = cells.index if id_at is None else cells[id_at]
        return GraphCollection(
            found.x,
            found.edges,
            found.edge_x,
            found.node_ptr,
            found.edge_ptr,
            np.array(list(map(str, names))),
            found.same(),
            labels.values,
            labels.columns,
            labels.classes,
            notes=notes,
            inputs=(table.row_counts()[0].dropping(bad_smiles=np.sum(~found.parsed)),),
        )


def _smiles_column(table: Table, columns: Mapping[str, str]) -> int:
    if "smiles" in columns:
        return table.given("smiles", columns["smiles"])
    if len(found := [name for name in HEADERS[:-1] if table.find(name) is not None]) > 1:
        raise InputError(
            f"{table.name}: has several columns of SMILES, {_listed(found)}; choose one with "
            "--column smiles=NAME"
        )
    return table.need(*HEADERS, remedy=". Name it with --column smiles=NAME")


def _id_column(table: Table, cells: pd.DataFrame, columns: Mapping[str, str]) -> int | None:
    def unfit(at: int) -> pd.Series:
        return cells[at].duplicated() | (cells[at] == "")

    if "id" in columns:
        at = table.given("id", columns["id"])
        table.refuse(unfit(at), lambda row: f"the id {cells[at][row]!r} is empty or was used above")
        return at
    named = (i for i, header in enumerate(table.headers) if _ID.fullmatch(header))
    return next((i for i in named if not unfit(i).any()), None)


def _label_columns(
    table: Table, cells: pd.DataFrame, columns: Mapping[str, str]
) -> dict[int, LabelColumn]:
    """Those that the user named, or else those that leave no doubt, by their positions."""
    if given := columns.get("label"):
        is_one = bare(given) in map(bare, table.headers)
        names = [given] if is_one else next(csv.reader([given], skipinitialspace=True))
        positions = [table.given("label", name) for name in names]
        if taken := [table.headers[i] for i in positions if i not in cells]:
            raise InputError(f"{table.name}: {taken[0]!r} holds the SMILES or ids, and no labels")
        return {i: LabelColumn.of(table.headers[i], cells[i]) for i in positions}
    every = {
        i: LabelColumn.of(table.headers[i], cells[i])
        for i in cells.columns
        if not _NO_LABELS.fullmatch(table.headers[i])
    }
    fit = {i: c for i, c in every.items() if c.is_binary or _has_classes(c)}
    measured = [c.name for i, c in every.items() if i not in fit and c.fractions.any()]
    if not fit:
        cause = f", and {_listed(measured)} would need regression" if measured else ""
        raise InputError(
            f"{table.name}: no column seems to hold classes{cause}. If one does, name it with "
            "--column label=NAME"
        )
    doubtful = [i for i, column in fit.items() if not column.is_binary]
    if doubtful and (len(fit) > 1 or measured):
        first = fit[doubtful[0]]
        row = cells.index[(first.codes == np.isin(first.numbers, (-1, 0, 1)).argmin()).argmax()]
        cause = (
            "as that is not 0 or 1, it is unclear which columns are the labels. Choose among "
            f"{_listed([c.name for c in fit.values()])} with --column label=NAME or label=NAME,NAME"
        )
        table.refuse_cell(row, doubtful[0], cause)
    for column in fit.values():
        table.find(column.name)  # refuses a name that two columns have
    return fit


def _has_classes(column: LabelColumn) -> bool:
    """Whether it has several values, which recur as names and measurements do not."""
    filled = column.rows.sum()
    is_whole = 2 * column.rows[column.fractions].sum() < filled
    return 1 < len(column.words) <= filled / 2 and is_whole and not _ID.fullmatch(column.name)


def _dropped(table: Table, strings: pd.Series, parsed: np.ndarray, at: int) -> tuple[str, ...]:
    """The note on the rows that were not parsed. Raises `InputError` if they are the most."""
    if not len(bad := strings.index[~parsed]):
        return ()
    count = f"{len(bad):,} of the {len(strings):,} rows"
    if 2 * len(bad) > len(strings):
        cause = (
            f"RDKit cannot parse {count}. If the SMILES are elsewhere, give --column smiles=NAME"
        )
        table.refuse_cell(bad[0], at, cause)
    first = ", ".join(f"{row} ({strings[row][:40]!r})" for row in bad[:3])
    return (
        f"RDKit cannot parse the SMILES in {count}, which are dropped. "
        f"The first data rows: {first}.",
    )


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_SHOWN:,} more" if len(names) > _MOST_SHOWN else ""
    return ", ".join(repr(name[:60]) for name in names[:_MOST_SHOWN]) + more
