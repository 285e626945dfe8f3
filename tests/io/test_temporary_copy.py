"""A plain text file is read in place, and any other through a copy in the temporary folder."""

import gzip
import re
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.common.errors import InputError
from cgl.io.cells import open_cells
from cgl.io.numbers import read_lines
from tests.sweep.test_whole_outputs import room_for

ROWS = [("from", "to"), *((f"a{i}", f"b{i}") for i in range(500))]
PLAIN = "".join(f"{a},{b}\n" for a, b in ROWS).encode()
COPIED = {
    "quoted.csv": PLAIN.replace(b"a499", b'"a499"'),
    "windows.csv": PLAIN.replace(b"\n", b"\r\n"),
    "marked.csv": b"\xef\xbb\xbf" + PLAIN,
    "unended.csv": PLAIN[:-1],
    "packed.csv.gz": gzip.compress(PLAIN),
}


def rows_of(path):
    with open_cells([path]) as cells:
        return cells.fetch("FROM cells")


def pairs_of(path):
    return [row[:2] for row in rows_of(path)]


def test_a_plain_file_needs_no_temporary_folder(tmp_path, monkeypatch):
    (path := tmp_path / "plain.csv").write_bytes(PLAIN)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert pairs_of(path) == ROWS


@pytest.mark.parametrize("name", ["a[1].csv", "a*.csv", "a?.csv", "a.gz?b", "~", "a\\1.csv"])
def test_a_name_means_its_own_file_alone(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a1.csv").write_text("other,rows\n")
    (tmp_path / name).write_bytes(PLAIN)
    assert pairs_of((tmp_path / name).relative_to(tmp_path)) == ROWS


@pytest.mark.parametrize("name", COPIED)
def test_a_copy_that_cannot_be_written_names_the_folder_and_the_cause(name, tmp_path, monkeypatch):
    (path := tmp_path / name).write_bytes(COPIED[name])
    assert pairs_of(path) == ROWS
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path / "scratch"))
    said = re.escape(f"{path}: ") + ".*" + re.escape(f"temporary folder {folder}: ")
    with pytest.raises(InputError, match=f"{said}No such file.*TMPDIR"):
        rows_of(path)
    folder.mkdir()
    with pytest.raises(InputError, match=f"{said}File too large"), room_for(2000):
        rows_of(path)
    assert list(folder.iterdir()) == []


@settings(max_examples=10)
@given(st.lists(st.sampled_from([b"", b" ", b",", b"a", b"a,b", b"a,,", b"#,,,,,", b"\xff,b"])))
def test_a_file_gives_the_rows_or_the_error_of_its_copy(tmp_path_factory, lines):
    def outcome(read, end):
        path.write_bytes(b"".join(line + end for line in [b"x,y", *lines]))
        try:
            return read(path)
        except InputError as error:
            return str(error)

    path = tmp_path_factory.mktemp("text") / "table.csv"
    for read in (rows_of, lambda path: [[*each.items()] for each in read_lines(path)]):
        assert outcome(read, b"\n") == outcome(read, b"\r\n")
