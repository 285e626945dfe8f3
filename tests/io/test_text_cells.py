"""No text in a cell can change which rows are read."""

import csv
import gzip
import re
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.cells import open_cells
from tests.io.transactions.logs import LOG, A, B, C, fingerprint, load, saved

PIECES = [*"\"'\\,;|\t\n\r #\0\x01é😀a1", '""', "\r\n", '","', "\ufeff", "NULL", "from,to"]
HOSTILE = st.lists(st.sampled_from([*PIECES, f"\n{A},{B},1,2,x"]), max_size=5).map("".join)
ODD_IDS = [A, B, "O'Neil", '5" disk', '"x"', "a,b", "a;b", "c:\\", "two\nlines", "'tis", "NA"]


def with_csv(table, path, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([table.columns, *table.to_numpy().tolist()])


@st.composite
def logs(draw):
    account = st.sampled_from(ODD_IDS)
    row = st.tuples(account, account, st.integers(0, 99), st.integers(0, 99), HOSTILE, HOSTILE)
    rows = draw(st.lists(row, min_size=1, max_size=12))
    table = pd.DataFrame(rows, columns=[*LOG.columns, "memo", "note"])
    table = table.assign(timestamp=table["timestamp"] + 1_500_000_000, value=table["value"] / 4)
    return table[draw(st.permutations(list(table.columns)))]


@settings(max_examples=6)
@given(logs(), st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_every_writer_gives_the_transactions_back(table, delimiter, quoting):
    table = table.replace("\r", "\r\n", regex=True)  # pandas would leave a lone one unquoted
    arrow = pa.Table.from_pandas(table)
    dialect = pyarrow.csv.WriteOptions(delimiter=delimiter)
    writers = {
        "python.csv": lambda path: with_csv(table, path, delimiter=delimiter, quoting=quoting),
        "pandas.csv": lambda path: table.to_csv(path, sep=delimiter, quoting=quoting),
        "pandas.json": lambda path: table.to_json(path, orient="records", lines=True),
        "arrow.csv": lambda path: pyarrow.csv.write_csv(arrow, path, dialect),
        "arrow.parquet": lambda path: pyarrow.parquet.write_table(arrow, path),
    }
    expected = sorted(
        table[["timestamp", "from", "to", "value"]].itertuples(index=False, name=None)
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, write in writers.items():
            write(path := Path(folder, name))
            network = load(path, [table["from"][0]])
            ends = network.accounts[network.sender], network.accounts[network.receiver]
            assert list(zip(network.time, *ends, network.amount, strict=True)) == expected, name
            assert network.reading.rows == len(table)


@given(st.lists(st.tuples(HOSTILE, HOSTILE), max_size=6), st.sampled_from(",;\t|"))
def test_each_cell_is_what_pythons_csv_wrote(rows, delimiter):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        with_csv(pd.DataFrame(rows, columns=["a", "b"]), path, delimiter=delimiter)
        rows = [tuple(re.sub("\r\n?", "\n", cell) for cell in row) for row in rows]
        with open_cells([path], lambda row: row == ["a", "b"]) as cells:
            assert cells.fetch("SELECT c0, c1 FROM cells") == [("a", "b"), *rows]


def typed(memos, place=4):
    """The log with these memos, written with no regard for their quotes."""
    table = LOG.astype(str)
    table.insert(place, "memo", memos)
    return "".join(",".join(row) + "\n" for row in [table.columns, *table.to_numpy()])


@pytest.mark.parametrize(
    ("memos", "place"),
    [
        (["'90s club", "a", "'tis", "b"], 1),
        (["'90s club", "a", "the Smiths'", "b"], 4),
        (["a", '"a, b"', 'an "open', '5" disk'], 0),
        (['"c:\\"', '"a, b"', "d:\\", "e"], 2),
        ([' "a, b" ', '  "c"', "d", "e"], 2),
        (['"one\ntwo, three, four, five, six"', "a", '"x,\ny,,,,\nz,,,,"', "b"], 4),
        (['"' + "a,\n" * 800_000 + '"', "a", "b", "c"], 4),
        (["a" * 2_200_000, "a", "b", "c"], 1),
    ],
    ids=range(8),
)
def test_memos_cost_no_row(tmp_path, memos, place):
    assert load(saved(tmp_path / "log.csv", typed(memos, place))).fingerprint == fingerprint()


@pytest.mark.parametrize(
    ("memos", "place", "line"),
    [(['"a', "b", 'c"', "d"], 1, 2), (['5" disk', '"', '"', "d"], 4, 3)],
)
def test_stray_quotes_that_pair_up_are_refused(tmp_path, memos, place, line):
    with pytest.raises(InputError, match=f"log.csv, line {line}: .* can be read as . rows"):
        load(saved(tmp_path / "log.csv", typed(memos, place)))


@pytest.mark.parametrize("place", [0, 2, 4, 5])
@pytest.mark.parametrize("memo", ['"best gift', '"hello" she said'])
def test_a_quote_that_does_not_end_its_cell_is_refused(tmp_path, memo, place):
    """At the place 5 it stands in a column that has no header."""
    text = typed(["a", memo, "c", "d"], min(place, 4)).replace(",memo", "," if place == 5 else ",m")
    saved(tmp_path / "a.csv", text.replace(memo, "b"))
    saved(tmp_path / "b.csv", text)
    with pytest.raises(InputError, match=r"b.csv, line 3: a cell begins with a quote"):
        load(tmp_path)


def test_text_that_is_not_utf8_is_refused_with_its_line(tmp_path):
    text = typed(['"a\n\nb"', "b", "c", "d"]).replace(f"\n{C}", "\nRené")
    with pytest.raises(InputError, match=r"log.csv, line 6: is not UTF-8"):
        load(saved(tmp_path / "log.csv", text.encode("latin-1")))


def test_the_line_is_right_below_cells_of_several_lines(tmp_path):
    text = typed(['"a\n\nb"', "x", "y", "z"]).replace(f"\n{C}", "\n\n")
    for name, content in (("log.csv", text), ("log.csv.gz", gzip.compress(text.encode()))):
        with pytest.raises(InputError, match=f"{name}, line 7, data row 3: column 'from' is empty"):
            load(saved(tmp_path / name, content))


def test_the_limits_of_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROW_BYTES", 2000)
    header, *rows = typed(list("abcd")).splitlines(keepends=True)
    for before in (0, 200):
        text = "".join([header, *rows[:1] * before, rows[1].replace(",b\n", f",{'b' * 9000}\n")])
        with pytest.raises(InputError, match=f"line {before + 2}: .* longer than the limit"):
            load(saved(tmp_path / "log.csv", text))
    monkeypatch.setattr(limits, "MOST_COLUMNS", 3)
    LOG.to_parquet(tmp_path / "log.parquet")
    for source in (saved(tmp_path / "log.csv", LOG), tmp_path / "log.parquet", LOG):
        with pytest.raises(InputError, match="more than the limit of 3 columns"):
            load(source, pd.DataFrame({"address": [A]}))
