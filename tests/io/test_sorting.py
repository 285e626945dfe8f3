"""The fast sorts and checks give what NumPy, pandas and the SQL give."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgl.common import sorting
from cgl.io.cells import Frame
from cgl.io.database import converted
from cgl.io.ids import in_final_form
from cgl.io.tables import Column, open_table
from cgl.io.transactions.log_values import RECEIVER
from cgl.io.values import ADDRESS


@given(st.lists(st.integers(0, 9) | st.integers(2**63 - 9, 2**63 - 1) | st.integers(0, 2**63 - 1)))
def test_the_order_is_that_of_a_stable_sort(keys):
    keys = np.array(keys, np.int64)
    np.testing.assert_array_equal(sorting.sorted_order(keys), np.argsort(keys, kind="stable"))


@pytest.mark.parametrize("width", [3, 8, 13, 42])
@pytest.mark.parametrize("fault", [None, "hashes collide", "one is longer"])
def test_names_are_numbered_as_by_pandas(width, fault, monkeypatch):
    monkeypatch.setattr(sorting, "_BLOCK", 16)
    if fault == "hashes collide":
        monkeypatch.setattr(sorting, "_hashes", lambda names: np.zeros(len(names), np.uint64))
    random = np.random.default_rng(width)
    pool = ["é" + "".join(random.choice(["a", "b", "\0"], width - 2)) for _ in range(60)]
    pool += ["z" * width, "a" * (width + (fault == "one is longer"))]
    some = pd.Series([pool[i] for i in random.integers(60, size=200)] + pool[-2:], dtype="str")
    names = pd.concat([some.iloc[7:], some.iloc[:0], some.iloc[3:90]])
    (codes, found), (expected, accounts) = sorting.numbered(names), pd.factorize(names, sort=True)
    np.testing.assert_array_equal(codes, expected)
    pd.testing.assert_index_equal(found, accounts)


_CELLS = ["0xab", "0xAB", " 0xab", "a\t", "e\u0301", "", None, "Contract Creation", "a-1", "\u00a0"]


@given(st.lists(st.sampled_from(_CELLS)))
def test_ids_in_their_final_form_are_found_in_any_slice(cells):
    found = in_final_form(pa.array(["X", *cells, "X"], pa.string())[1:-1])
    assert found.tolist() == [each in ("0xab", "a-1") for each in cells]


@pytest.mark.parametrize("kind", [RECEIVER, ADDRESS.unless("{0} IS NULL OR {0} = 'a-1'", "''")])
def test_a_column_of_ids_is_read_as_its_sql_says(kind):
    frame = pd.DataFrame({"id": pd.array(_CELLS, "str"), "other": "x"})
    with open_table(Frame("ids", frame), len) as table:
        table.find_header()
        found = table.read({"id": Column(0, [kind]), "other": Column(1, [ADDRESS])})["id"]
    expected = converted(pa.array(_CELLS), kind.over("nullif(trim({0}), '')"))
    assert found.tolist() == expected.to_pylist()
