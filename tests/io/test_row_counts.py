"""`sweep.describe` tells of every row of every input whether it was kept, and if not, why."""

import json

import pandas as pd
import pytest

from cgl.io.request import Data
from cgl.io.row_counts import RowCount, counts_text
from cgl.io.static import load_graph
from cgl.io.streams import read_stream
from tests.commands import inline
from tests.io.transactions.logs import LOG, A, B, C, load, saved

STEPS = {
    "stream_edges/0": "0 1\n1 0\n2 2\n",
    "stream_edges/1": "0 1\n1 2\n",
    "attributes": "1\n5\n3\n4\n",
    "labels": "0 0\n1 1\n1 1\n3 0\n",
    "train_nodes": "0\n3\n",
    "val_nodes": "1\n",
    "test_nodes": "2\n",
}
TABLES = {
    "nodes.csv": "Papers\nid,label,f\na,x,1\n,,\nb,y,2\nc,y,3\n",
    "edges.csv": "source,target,time,removed\na,b,1,2\nb,a,3,\na,b,4,\na,a,1,\n",
}
ELLIPTIC = {
    "raw/elliptic_txs_features.csv": "30,1,0.5\n10,1,-2\n",
    "raw/elliptic_txs_classes.csv": "txId,class\n30,1\n10,2\n10,2\n",
    "raw/elliptic_txs_edgelist.csv": "txId1,txId2\n30,10.0\n10,30.0\n",
}


def counts(data):
    return {each.name: (each.rows, each.dropped) for each in data.inputs}


def folder_of(files, folder):
    for name, text in files.items():
        saved(folder / name, text)
    return folder


def test_describe_counts_the_rows_of_a_log_and_of_its_labels(tmp_path):
    log = pd.concat([LOG.assign(status=1), LOG[:1].assign(status=0)]).to_csv(index=False)
    saved(tmp_path / "transactions.csv", f"My log\n\n{log},,,,\n{log.splitlines()[0]}\n")
    saved(tmp_path / "labels.csv", f"address,label\n{A},1\n{A},1\n{B},0\n{C},unknown\n0xe,1\n")
    arguments = "describe", "--data", tmp_path, "--set", "stages=1"
    of_labels = {"unlabelled": 1, "repeated": 1, "no_transaction": 1}
    of_log = {"above_header": 1, "header": 1, "empty": 1, "failed": 1}
    assert json.loads(inline(*arguments, "--json").stdout)["inputs"] == [
        {"name": "labels.csv", "rows": 5, "kept": 2, "dropped": of_labels},
        {"name": "transactions.csv", "rows": 8, "kept": 4, "dropped": of_log},
    ]
    line = "transactions.csv: 4 of 8 kept. Dropped: 1 above the header, 1 that repeat the header"
    assert line in inline(*arguments).stdout


def test_files_that_are_read_in_one_go_are_counted_apart(tmp_path):
    log = LOG.assign(hash=range(4))
    for name, rows in {"a": log[:3], "b": log[:0], "c": log[2:]}.items():
        saved(tmp_path / f"{name}.csv", rows)
    expected = {"labels": (1, {}), "a.csv": (3, {}), "b.csv": (0, {})}
    assert counts(load(tmp_path)) == expected | {"c.csv": (2, {"repeated": 1})}


def test_a_long_list_of_files_still_adds_up():
    text = counts_text([RowCount(f"{i}.csv", 3, {"failed": 1}) for i in range(111)])
    assert text.count("2 of 3 kept") == 11
    assert text.endswith("100 more files: 200 of 300 kept. Dropped: 100 failed.")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            STEPS,
            {
                "attributes": (4, {"no_edge": 1}),
                "labels": (4, {"repeated": 1, "no_edge": 1}),
                "train_nodes": (2, {"no_edge": 1}),
                "val_nodes": (1, {}),
                "test_nodes": (1, {}),
                "stream_edges": (5, {"self_loops": 1, "repeated_edges": 2}),
            },
        ),
        (
            TABLES,  # an edge that comes back after its removal is no repeat
            {
                "nodes.csv": (5, {"above_header": 1, "empty": 1, "no_edge": 1}),
                "edges.csv": (4, {"self_loops": 1, "repeated_edges": 1}),
            },
        ),
        (
            ELLIPTIC,
            {
                "elliptic_txs_features.csv": (2, {}),
                "elliptic_txs_classes.csv": (3, {"repeated": 1}),
                "elliptic_txs_edgelist.csv": (2, {"repeated_edges": 1}),
            },
        ),
    ],
)
def test_the_rows_of_a_stream(tmp_path, files, expected):
    assert counts(read_stream(folder_of(files, tmp_path))) == expected


def test_a_static_graph_ignores_that_an_edge_comes_back(tmp_path):
    graph = load_graph(Data(folder_of(TABLES, tmp_path)))
    assert counts(graph)["edges.csv"] == (4, {"self_loops": 1, "repeated_edges": 2})
    assert graph.feature_names == ("f",)
