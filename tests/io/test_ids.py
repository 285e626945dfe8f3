"""Ids that are whole numbers stay the same accounts when a tool saves them as floats."""

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from cgl.common.errors import InputError
from cgl.io.request import Data
from cgl.io.streams import read_stream
from tests.io.transactions.logs import LOG, load, saved

NUMBERED = LOG.assign(**{"from": [12, 7, 12345678901, 0], "to": [7, 12345678901, None, 12]})


def with_nan(table):
    """pyarrow keeps a NaN as it is, where pandas would write a null."""
    return pa.table({name: pa.array(cells, from_pandas=False) for name, cells in table.items()})


WRITERS = {
    "pandas.csv": lambda path: NUMBERED.to_csv(path),
    "commas.csv": lambda path: NUMBERED.to_csv(path, sep=";", decimal=",", float_format="%.2f"),
    "pandas.json": lambda path: NUMBERED.to_json(path, orient="records"),
    "pandas.parquet": lambda path: NUMBERED.to_parquet(path),
    "arrow.csv": lambda path: pyarrow.csv.write_csv(pa.Table.from_pandas(NUMBERED), path),
    "arrow.parquet": lambda path: pyarrow.parquet.write_table(with_nan(NUMBERED), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_column_with_an_empty_cell(tmp_path, name):
    WRITERS[name](tmp_path / name)
    network = load(tmp_path / name, saved(tmp_path / "labels.csv", "address\n12.0\n"))
    assert network.accounts.tolist() == ["0", "12", "12345678901", "7"]
    assert network.label.tolist() == [-1, 1, -1, -1]
    assert network.reading.dropped["contract_creations"] == 1


def test_ids_with_a_point_of_their_own_stay_text():
    log = LOG.assign(**{"from": ["1", "1.1", "1.10", "007"], "to": ["1.0", "1.0", "2.0", "1"]})
    assert load(log, ["1"]).accounts.tolist() == ["007", "1", "1.0", "1.1", "1.10", "2.0"]


@pytest.mark.parametrize("rounded", ["1.2345678901234568e+18", "9007199254740994.0", "1.23457E+11"])
def test_an_id_that_has_lost_digits_is_refused(rounded):
    log = LOG.assign(**{"from": "1", "to": ["2", rounded, "3", "4"]})
    with pytest.raises(InputError, match=r"data row 2: column 'to'.*loses its last digits"):
        load(log, ["1"])


def test_the_ends_of_a_streams_edges(tmp_path):
    saved(tmp_path / "nodes.csv", "id,label\n1,a\n2,b\n")
    saved(tmp_path / "edges.csv", pd.DataFrame({"source": [1.0], "target": [2], "time": [0]}))
    assert read_stream(tmp_path, Data()).counts() == {"nodes": 2, "edges": 1, "classes": 2}
