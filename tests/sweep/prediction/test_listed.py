"""Ids on their way into a CSV file, and back through `--accounts`."""

import csv
import io
import os
import re
import threading

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep.prediction.listed import listed_ids
from sweep.reporting.formats.sheets import escaped, unescaped, write_csv
from tests.commands import inline, small_network
from tests.sweep.prediction.networks import tables

AWKWARD = ["a\r=1+1", "b\n@c", "=1+1", "'=1+1", "-5", "d;=1", "e\t+1", "\r=2", 'f,"g"', "h\t"]
TEXTS = st.text("a=+-@'\",; \t\r\n", max_size=8)


def formulas(content):
    """The cells that begin as a formula does, whichever delimiter the reader expects."""
    readers = (csv.reader(io.StringIO(content, newline=""), delimiter=each) for each in ",;\t")
    cells = [cell for reader in readers for row in reader for cell in row]
    return [cell for cell in cells if re.match(r"\s*[=+@-]", cell)]


@given(TEXTS)
def test_escaping_can_be_undone(text):
    assert unescaped(escaped(text)) == text


@given(st.lists(TEXTS, min_size=1, max_size=20), st.sampled_from(["str", "object", "category"]))
def test_no_text_becomes_a_formula_or_a_further_row(texts, kind):
    table = pd.DataFrame({"id": texts, "n": 1, "other": texts}).astype({"id": kind})
    write_csv(table, file := io.BytesIO())
    content = file.getvalue().decode()
    assert formulas(content) == []
    _, *rows = csv.reader(io.StringIO(content, newline=""))
    assert [unescaped(row[0]) for row in rows] == texts


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
def test_a_ranking_can_be_given_back_as_the_list(store, tmp_path):
    network = small_network()
    transactions, labels = tables(network)
    names = dict(zip(network.accounts[network.label < 0], AWKWARD, strict=False))
    transactions.replace(names).to_parquet(tmp_path / "log.parquet")
    labels.to_csv(tmp_path / "labels.csv", index=False)
    folder = store(tmp_path / "sweep", {"strategy": "majority", "stages": 2}, seeds=1, limit=0)
    options = "predict", folder, "--data", "log.parquet", "--labels", "labels.csv", "--explain", 0
    assert inline(*options, "--out", "all.csv", cwd=tmp_path).returncode == 0
    content = (tmp_path / "all.csv").read_bytes()
    assert formulas(content.decode()) == []
    assert set(AWKWARD) <= set(pd.read_csv(tmp_path / "all.csv")["id"].map(unescaped))
    done = inline(*options, "--accounts", "all.csv", "--out", "again.csv", cwd=tmp_path)
    assert "lack" not in done.stderr and (tmp_path / "again.csv").read_bytes() == content


@pytest.mark.parametrize(
    "content",
    [
        "0xAB\n12\n",
        "\ufeffAddress\r\n0xAB\r\n\r\n 12 \r\n0xab",
        "id;mean\n0xab;0,5\n12;0,25\n",
        "0xab\tseen in May\n12\tseen in June\n",
        ",id,mean\n0,0xab,0.5\n1,12,0.25\n",
        "Our watch list\n\nnote,account\nfirst,0xab\nsecond,12\n",
    ],
)
def test_a_list_is_read_as_people_save_it(tmp_path, content):
    (path := tmp_path / "list.csv").write_bytes(content.encode())
    assert listed_ids(path).tolist() == ["0xab", "12"]


def test_a_word_of_a_header_further_down_a_plain_list_is_an_id(tmp_path):
    (path := tmp_path / "list.txt").write_text("leaf\nnode\nroot\n")
    assert listed_ids(path).tolist() == ["leaf", "node", "root"]


def test_a_list_can_be_a_workbook_or_a_parquet_file(tmp_path):
    table = pd.DataFrame({"mean": [0.5, 0.25], "node": [7.0, 12.0]})
    table.to_excel(tmp_path / "list.xlsx", index=False)
    table.to_parquet(tmp_path / "list.parquet")
    assert [listed_ids(each).tolist() for each in tmp_path.iterdir()] == [["7", "12"]] * 2


def test_a_list_can_come_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["a\nb\n"], daemon=True).start()
    assert listed_ids(pipe).tolist() == ["a", "b"]


def test_a_list_in_another_encoding_is_refused(tmp_path):
    (path := tmp_path / "list.txt").write_text("id\ncafé\n", encoding="utf-16")
    with pytest.raises(sweep.InputError, match=r"--accounts .*list\.txt.*UTF-8"):
        listed_ids(path)
