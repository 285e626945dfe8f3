"""Labels: a table of addresses and classes, a list of phishing addresses, or columns of a log.

An account that is not listed is unlabelled, which is not the same as normal. A JSON object may map
addresses to labels, or hold lists of addresses under the names of sites, which are then all
phishing. There a name without a dot, such as `phishing` or `normal`, is read as a label. An address
with two different labels is refused.

A column of dates can say when each label became known, for the protocol `future`. Its cells may be
empty, and of several dates for one account the earliest counts.
"""

import numpy as np
import pandas as pd

from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.io import dates, values
from cgl.io.cells import Source
from cgl.io.ids import whole_ids
from cgl.io.request import Data
from cgl.io.row_counts import RowCount
from cgl.io.tables import Column, Table, open_table
from cgl.io.transactions.label_columns import header_score, label_columns
from cgl.io.transactions.network import PHISHING

REPORTED_HEADERS = ("reported", "reported_at", "report_date", "date_reported", "label_date", "date")


def read_labels(source: Source, data: Data, notes: list[str]) -> tuple[pd.Series, RowCount]:
    """1 or 0 by address, and the count of rows. An address with two labels is refused."""
    with open_table(source, header_score(data)) as table:
        every = table.read(label_columns(table, data))
        (count,) = table.row_counts()
    listed = every[every["address"] != ""]
    if listed.empty:
        raise InputError(f"{table.name}: lists no address")
    if "label" not in listed:
        listed = listed.assign(label=PHISHING)
        if sum(map(bool, table.headers)) > 1 and "label" not in data.columns:
            notes.append(
                "The list of accounts has no column of labels, so every one of them "
                "counts as phishing."
            )
    labelled = listed[listed["label"] != UNLABELLED]
    rows = labelled.drop_duplicates()
    if rows.empty:
        raise InputError(f"{table.name}: every account that it lists is unlabelled")
    if len(repeated := rows["address"][rows["address"].duplicated()]):
        first, second = rows.index[rows["address"] == repeated.iloc[0]]
        raise InputError(
            f"{table.name}, data rows {first} and {second}: "
            f"{repeated.iloc[0]} has two different labels"
        )
    return rows.set_index("address")["label"], count.dropping(
        totals=len(every) - len(listed),
        unlabelled=len(listed) - len(labelled),
        repeated=len(labelled) - len(rows),
    )


def read_report_dates(source: Source, data: Data) -> pd.Series:
    """By address, the Unix seconds at which its label was first reported, if a column has them."""
    names = (data.columns["reported"],) if "reported" in data.columns else REPORTED_HEADERS
    with open_table(source, header_score(data)) as table:
        columns = label_columns(table, data)
        if names == ("",) or (names is REPORTED_HEADERS and table.find(*names) is None):
            return pd.Series([], pd.Index([], "str"), float)
        position = table.need(*names)
        undated = f"{table.text(position)} IS NULL"
        kinds = dates.times(data.time_unit, data.decimal, data.date_order)
        column = Column(position, [kind.unless(undated, "'inf'::DOUBLE") for kind in kinds])
        rows = table.read({"address": columns["address"], "reported": column})
    rows = rows[np.isfinite(rows["reported"])]
    return dates.with_dates_of_digits(rows["reported"]).groupby(rows["address"]).min()


def labels_in_log(table: Table, rows: pd.DataFrame) -> pd.Series:
    """1 or 0 by address, from `from_label` and `to_label`. Each account must keep its label."""
    ends = [
        rows[[end, f"{end}_label"]].set_axis(["address", "label"], axis=1).drop_duplicates()
        for end in ("from", "to")
        if f"{end}_label" in rows
    ]
    given = pd.concat(ends).sort_index(kind="stable").drop_duplicates()
    given = given[(given["label"] != UNLABELLED) & (given["address"] != "")]
    if len(repeated := given["address"][given["address"].duplicated()]):
        raise InputError(
            f"{table.place(repeated.index[0])}: {repeated.iloc[0]} has two different labels; "
            "the columns must label accounts, not transactions"
        )
    return given.set_index("address")["label"]


def no_labels() -> pd.Series:
    """An empty set of labels."""
    return pd.Series([], pd.Index([], "str"), int)


def merged(known: pd.Series, more: pd.Series, where: str) -> pd.Series:
    """Both sets of labels, which must agree."""
    both = pd.concat([known, more]).rename_axis("address").rename("label")
    rows = both.reset_index().drop_duplicates()
    if len(repeated := rows["address"][rows["address"].duplicated()]):
        raise InputError(f"{where}: {repeated.iloc[0]} has two different labels")
    return rows.set_index("address")["label"]


def plain_ids(names: pd.Series) -> pd.Series:
    """As `values.ADDRESS`, for ids that come from no table."""
    names = names.astype("str").str.strip().str.normalize("NFC")
    names = whole_ids([names])[0].fillna(names)
    return names.mask(names.str.fullmatch(values.HEX), names.str.lower())
