import gzip

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.datasets import EllipticBitcoinDataset

import sweep
from cgl.benchmarks.nodes import timeline
from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.common.errors import InputError
from cgl.io import request
from cgl.io.stream import NEVER

STEP_FILES = {f"stream_edges/{i}": f"{i} {i + 1}\n" for i in range(11)} | {
    "stream_edges/4": "",
    "attributes": "".join(f"{i} 0.5\n" for i in range(12)),
    "labels": "".join(f"{i} {i % 2}\n" for i in range(11)),
    "train_nodes": "0\n1\n",
    "valid_nodes": "2\n",
    "test_nodes": "3\n",
}
NODES = "id,time,removed,label,split,f\na,1,,x,train,1.5\nb,1,10,y,test,2\nc,9,,,,3\n"
EDGES = "source,target,time,removed\na,b,1,9\nb,c,9,\na,c,10,\n"
PLAIN = {"nodes.csv": NODES, "edges.csv": EDGES}
ELLIPTIC = {
    "elliptic_txs_features.csv": "30,1,0.5,1\n10,1,-2,2\n20,2,3,3\n40,2,0,4\n",
    "elliptic_txs_classes.csv": "txId,class\n30,1\n10,2\n20,unknown\n40,2\n",
    "elliptic_txs_edgelist.csv": "txId1,txId2\n30,10\n20,40\n",
}
OGB = {
    "raw/node_year.csv.gz": "2019\n2007\n2011\n",
    "raw/node-label.csv.gz": "10\n9\n10\n",
    "raw/node-feat.csv.gz": "0.1,1\n0.2,2\n0.3,3\n",
    "raw/edge.csv.gz": "0,1\n2,1\n",
}


@pytest.fixture
def read(tmp_path_factory):
    def read(files):
        folder = read.folder = tmp_path_factory.mktemp("stream") / "raw"
        for name, text in files.items():
            if text is not None:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                content = text.encode()
                (folder / name).write_bytes(gzip.compress(content) if ".gz" in name else content)
        return NodeBenchmark.load(request.Data(folder))

    return read


def edges_of(data):
    return {(*sorted(data.names[e[:2]]), *e[2:].tolist()) for e in data.edges.T}


def test_step_files_sort_as_numbers(read):
    data = read(STEP_FILES)
    assert data.moments == 11
    assert "The files of these steps are empty: 4." in data.notes
    assert {("10", "9", 9, NEVER), ("10", "11", 10, NEVER)} < edges_of(data)
    assert data.x[:, 0].tolist() == data.names.astype(int).tolist()
    assert dict(zip(data.names, data.label, strict=True))["11"] == -1


def test_without_features_structural_ones_stand_in_and_it_says_so(read):
    line = timeline.of_stream(read(STEP_FILES | {"attributes": None}), 11)
    assert any("structural" in note for note in line.notes)
    assert line.graphs[1].x[:, 8] == pytest.approx(np.log1p([1, 2, 1]))


def test_plain_tables(read):
    data = read(PLAIN)
    assert (data.names.tolist(), data.classes) == (["a", "b", "c"], ["x", "y"])
    assert (data.label.tolist(), data.part.tolist()) == ([0, 1, -1], [0, 2, -1])
    assert data.lives.tolist() == [[0, 0, 1], [NEVER, 2, NEVER]]
    assert edges_of(data) == {("a", "b", 0, 1), ("b", "c", 1, 2), ("a", "c", 2, NEVER)}


@pytest.mark.parametrize("files", [STEP_FILES, PLAIN, ELLIPTIC, OGB])
def test_as_windows_saves_it(read, files):
    saved = {name: "\ufeff" + text.replace("\n", "\r\n") + "\r\n" for name, text in files.items()}
    assert read(saved).fingerprint == read(files).fingerprint


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (STEP_FILES | {"labels": "0 0\n1 1\n2 -1\n"}, {"-1": 1}),
        (ELLIPTIC, {"unknown": 1}),
        (OGB | {"raw/node-label.csv.gz": "0\n-1\n1\n"}, {"-1": 1}),
    ],
)
def test_each_layout_keeps_its_words_for_no_label(read, files, words):
    assert read(files).no_label_words == words


def test_a_first_column_that_counts_the_lines_is_pointed_out(read):
    assert any("attributes counts its lines" in note for note in read(STEP_FILES).notes)
    assert not any("counts its lines" in note for note in read(OGB).notes)


def test_elliptic_is_what_pyg_reads(read):
    data = read(ELLIPTIC)
    theirs = EllipticBitcoinDataset(str(read.folder.parent), transform=None)[0]
    ids = np.array(["30", "10", "20", "40"])
    rows = [ids.tolist().index(name) for name in data.names]
    np.testing.assert_array_equal(data.x, theirs.x[rows])
    assert np.where(data.label < 0, 2, data.label).tolist() == theirs.y[rows].tolist()
    assert {e[:2] for e in edges_of(data)} == {tuple(sorted(ids[e])) for e in theirs.edge_index.T}
    assert data.lives[0].tolist() == [0, 0, 1, 1]


def test_ogb_says_that_it_found_no_feature_file(read):
    note = "No feature file was found: the folder has no node-feat.csv.gz."
    assert note in read(OGB | {"raw/node-feat.csv.gz": None}).notes
    assert note not in read(OGB).notes


def test_ogb(read):
    data = read(OGB)
    assert (data.names.tolist(), data.classes) == (["1", "2", "0"], ["9", "10"])
    assert data.x[:, 1].tolist() == [2, 3, 1]
    assert edges_of(data) == {("1", "2", 1, NEVER), ("0", "1", 2, NEVER)}


def test_a_pyg_graph(tmp_path):
    fields = {
        "x": torch.tensor([[0.1], [0.2], [0.3]]),
        "y": torch.tensor([1, 0, -1]),
        "edge_index": torch.tensor([[0, 1], [1, 2]]),
        "edge_time": torch.tensor([5, 70]),
        "edge_removed": torch.tensor([70, torch.inf]),
    }
    sweep.save_stream(Data(**fields), tmp_path / "graph")
    data = NodeBenchmark.load(request.Data(tmp_path / "graph"))
    assert np.array_equal(data.x, fields["x"])
    assert data.label.tolist() == [1, 0, -1]
    assert edges_of(data) == {("0", "1", 0, 1), ("1", "2", 1, NEVER)}
    with pytest.raises(sweep.InputError, match="exists"):
        sweep.save_stream(Data(**fields), tmp_path / "graph")
    with pytest.raises(sweep.InputError, match="unknown node 7"):
        sweep.save_stream(Data(**fields | {"edge_index": fields["edge_index"] * 7}), tmp_path / "b")
    assert [path.name for path in tmp_path.iterdir()] == ["graph"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (STEP_FILES | {"stream_edges/3": "3 4\n\n3 99\n"}, "edges/3, line 3: unknown node 99"),
        (STEP_FILES | {"stream_edges/3": "3 4.5\n"}, "edges/3, line 1: expected whole"),
        (STEP_FILES | {"stream_edges/9": None}, "edges/9: is missing, though step 10"),
        (STEP_FILES | {"test_nodes": "3\n1\n"}, "test_nodes, line 2: node 1 is in two splits"),
        (STEP_FILES | {"attributes": "1 2\n3\n"}, "attributes, line 2: has 1 values, not 2"),
        (STEP_FILES | {"attributes": "1 2\n3 nan\n"}, "attributes, line 2: value 2 is 'nan'"),
        (STEP_FILES | {"labels": "0 0\n1 1\n0 1\n"}, "labels, line 3: node 0 has two labels"),
        (PLAIN | {"edges.csv": EDGES + "a,z,10,\n"}, "edges.csv, line 5.*unknown node z"),
        (PLAIN | {"edges.csv": EDGES + "a,c,2,\n"}, "edges.csv, line 5.*older than"),
        (PLAIN | {"edges.csv": EDGES + "a,b,11,\n"}, "edges.csv, line 5.*removed by then"),
        (PLAIN | {"nodes.csv": NODES + "a,1,,x,test,1\n"}, "nodes.csv, line 5.*a is in two splits"),
        (PLAIN | {"nodes.csv": NODES + "Total,1,,,,3\n"}, "nodes.csv, line 5.*row of totals"),
        (PLAIN | {"nodes.csv": NODES + "d,1,,x,,inf\n"}, "nodes.csv, line 5.*'f' holds 'inf'"),
        (PLAIN | {"nodes.csv": NODES + "d,1,,x,\n"}, "nodes.csv.*[Ll]ine:? 5"),
        (PLAIN | {"nodes.csv": NODES + "d,1,,x,,1,2\n"}, "nodes.csv.*[Ll]ine:? 5"),
        (PLAIN | {"nodes.csv": NODES.replace(",y,", ",x,")}, "has 1 classes"),
        (ELLIPTIC | {"elliptic_txs_edgelist.csv": "txId1,txId2\n30,5\n"}, "line 2.*unknown node 5"),
        (OGB | {"raw/edge.csv.gz": "0,1\n3,1\n"}, "edge.csv.gz, line 2: unknown node 3"),
        (OGB | {"raw/edge.csv.gz": ""}, "edge.csv.gz: is empty"),
        (OGB | {"raw/node-label.csv.gz": "0\n1\n"}, "node-label.csv.gz: has 2 rows"),
    ],
)
def test_bad_input_names_file_line_and_cause(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)
