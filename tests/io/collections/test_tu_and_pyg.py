"""TU folders and PyG's graphs, against PyG's own reader and networkx."""

import gzip
import io
import urllib.request
import zipfile

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data as Graph
from torch_geometric.datasets import TUDataset
from torch_geometric.utils import from_networkx

from cgl.common.errors import InputError
from cgl.io.collections import is_collection, load_collection
from cgl.io.finding import name_of
from cgl.io.loading import load_data
from cgl.io.request import Data
from cgl.io.static import is_static, load_graph

#: A path with a self-loop, a pair, and a lone node.
FILES = {
    "A": "2, 1\n1, 2\n2, 3\n3, 2\n3, 3\n4, 5\n5, 4\n",
    "graph_indicator": "1\n1\n1\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "node_labels": "1\n3\n1\n1\n3\n3\n",
    "node_attributes": "0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n5.5, 6\n",
    "edge_labels": "0\n0\n1\n1\n0\n2\n2\n",
    "edge_attributes": "0.1\n0.2\n0.3\n0.4\n0.5\n0.6\n0.7\n",
}
NO_FEATURES = dict.fromkeys(list(FILES)[3:])


def write(folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    for part, text in (FILES | changes).items():
        if text is not None:
            (folder / f"T_{part}.txt").write_text(text)
    return Data(folder)


def pair(**changes):
    return Graph(**{"x": torch.ones(2, 1), "edge_index": torch.tensor([[0, 1], [1, 0]])} | changes)


def test_a_folder_is_read_as_pyg_reads_it(tmp_path):
    # The lone node is moved to the middle, since PyG needs an edge in the last graph.
    write(
        tmp_path / "T" / "raw",
        A=FILES["A"].replace("4, 5\n5, 4", "5, 6\n6, 5"),
        graph_indicator="1\n1\n1\n2\n3\n3\n",
    )
    stock = TUDataset(str(tmp_path), "T", use_node_attr=True, use_edge_attr=True)
    ours = load_collection(Data(tmp_path))
    for found in (ours, load_collection(Data(stock))):
        assert len(found) == len(stock) == 3
        for i, graph in enumerate(stock):
            nodes, edges = slice(*found.node_ptr[i : i + 2]), slice(*found.edge_ptr[i : i + 2])
            assert np.array_equal(found.x[nodes], graph.x)
            assert np.array_equal(found.edges[:, edges] - nodes.start, graph.edge_index)
            assert np.array_equal(found.edge_x[edges], graph.edge_attr)
            assert found.labels[i].tolist() == graph.y.tolist()
    assert (ours.classes, ours.names.tolist()) == ([["-1", "1"]], ["1", "2", "3"])
    assert all(is_collection(Data(each)) for each in (tmp_path, tmp_path / "T", stock))


def test_odd_graphs_are_counted_or_noted(tmp_path):
    changes = {"A": "1,3\n3,1\n1,3\n2,2\n2,4\n", "graph_indicator": "3\n1\n3\n1\n"}
    found = load_collection(write(tmp_path, **NO_FEATURES, **changes))
    assert (found.names.tolist(), found.edge_ptr.tolist()) == (["1", "3"], [0, 1, 3])
    assert found.edges.tolist() == [[0, 2, 3], [1, 3, 2]]
    assert found.x[:, :16].argmax(axis=1).tolist() == [0, 1, 1, 1]
    assert found.x[:, 16] == pytest.approx(np.log([1, 2, 2, 2]))
    dropped = [each.dropped for each in found.inputs]
    assert dropped == [{"no_nodes": 1}, {"self_loops": 1, "repeated": 1}, {}]
    assert "1 edges are listed in one direction" in found.notes[0] and "degrees" in found.notes[1]
    assert load_collection(write(tmp_path, **NO_FEATURES, A="")).edges.shape == (2, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graph_labels": "1\n0\n"}, "T_graph_labels.txt: has 2 .* T_graph_indicator.txt .* 3 "),
        ({"node_labels": "1\n"}, "T_node_labels.txt: has 1 .* T_graph_indicator.txt has 6"),
        ({"edge_attributes": "1\n2\n"}, "T_edge_attributes.txt: has 2 .* T_A.txt has 7"),
        ({"A": "1, 2\n2, 7\n"}, "T_A.txt, line 2: unknown node 7.*nodes 1 to 6"),
        ({"A": "1, 2\n3, 4\n"}, "T_A.txt, line 2: joins graph 1 to 2"),
        ({"A": None}, "T_A.txt: no such file"),
        ({"graph_indicator": "0\n1\n"}, "line 1: graphs are numbered from 1"),
        ({"graph_labels": None, "graph_attributes": "1\n"}, "regression"),
        ({"node_labels": "1\n" * 5 + "1000000000\n"}, "one-hot features.*limit"),
    ],
)
def test_bad_folders(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load_collection(write(tmp_path, **changes))


def test_one_data_set_must_be_named(tmp_path):
    write(tmp_path / "a"), write(tmp_path / "b")
    with pytest.raises(InputError, match="holds 2 TU data sets"):
        load_collection(Data(tmp_path))
    with pytest.raises(InputError, match="name its folder"):
        load_collection(Data(tmp_path / "a" / "T_A.txt"))


def test_the_same_graphs_are_those_that_networkx_finds_isomorphic():
    random, graphs = np.random.default_rng(0), []
    for seed in range(80):
        graph = nx.gnm_random_graph(4, int(random.integers(1, 4)), seed)
        nx.set_node_attributes(graph, dict(enumerate((random.random(4) < 0.2) * 1.0)), "x")
        for edge in graph.edges.values():
            edge["edge_attr"] = float(random.random() < 0.2)
        graphs.append(graph)
    found = load_collection(Data([from_networkx(each).update({"y": 0}) for each in graphs]))

    def first(graph):
        alike = (nx.is_isomorphic(graph, each, dict.__eq__, dict.__eq__) for each in graphs)
        return next(i for i, is_alike in enumerate(alike) if is_alike)

    assert found.same.tolist() == list(map(first, graphs))
    assert 10 < len(set(found.same)) < 70


def test_a_list_with_gaps():
    lone = Graph(x=torch.ones(1, 1), edge_index=torch.empty(2, 0), y=torch.tensor([0, 1]))
    weights = torch.tensor([2.0, 3.0])
    first = pair(y=torch.tensor([[1, np.nan]]), edge_attr=weights)
    request = Data([first, lone, pair(edge_attr=weights)])
    found = load_collection(request)
    assert (found.columns, found.labels.tolist()) == (["y0", "y1"], [[1, -1], [0, 1], [-1, -1]])
    assert found.edges.tolist() == [[0, 1, 3, 4], [1, 0, 4, 3]]
    assert found.edge_x.tolist() == [[2], [3], [2], [3]]
    assert is_collection(request) and name_of(request) == "PyG graphs"
    for load in (load_graph, lambda data: load_data(data, list)):
        with pytest.raises(InputError, match="benchmark = graphs"):
            load(request)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("a.csv", "is no Data"),
        (pair(x=torch.ones(2, 3)), "x has 3 columns, and that of graph 0 has 1"),
        (pair(x=torch.ones(1, 1)), "an edge names a node"),
        (pair(x=torch.full((2, 1), np.inf)), "not finite"),
        (pair(edge_attr=torch.ones(3)), "not 2 rows"),
        (pair(y=torch.ones(2)), "y has 2 columns"),
        (pair(y=torch.ones(2, 1)), "not one number or one row"),
        (pair(y=0.5), "regression"),
    ],
)
def test_bad_lists(second, message):
    with pytest.raises(InputError, match=f"PyG graph 1 .*{message}"):
        load_collection(Data([pair(y=0), second]))


@pytest.fixture
def served(monkeypatch, tmp_path):
    """The files that a download finds, by name. Each is given once."""
    files = {}

    def urlopen(url, **_):
        if (name := url.rpartition("/")[2]) not in files:
            raise OSError("no network")
        return io.BytesIO(files.pop(name))

    monkeypatch.setenv("CGL_SWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(urllib.request, "urlopen", urlopen)
    return files


def test_a_name_of_tu_is_downloaded_once_and_whole(served, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for part, text in FILES.items():
            archive.writestr(f"T/T_{part}.txt", text)
    request = Data("pyg:TUDataset/T")
    assert is_collection(request) and not is_static(request)
    served["T.zip"] = packed.getvalue()[:100]
    with pytest.raises(InputError, match=r"pyg:TUDataset/T: could not download.*belong in"):
        load_collection(request)
    served["T.zip"] = packed.getvalue()
    expected = load_collection(write(tmp_path / "own")).fingerprint
    assert [load_collection(request).fingerprint for _ in range(2)] == [expected] * 2


def test_names_of_moleculenet(served):
    served["HIV.csv"] = b"smiles,activity,HIV_active\nCC,CI,0\nCO,CA,1\nCN,CI,0\nCS,CA,1\n"
    served["sider.csv.gz"] = gzip.compress(b'smiles,"a, b",c\nCC,0,1\n')
    assert load_collection(Data("pyg:MoleculeNet/HIV")).columns == ["HIV_active"]
    assert load_collection(Data("pyg:MoleculeNet/SIDER")).columns == ["a, b", "c"]
    for name, message in [
        ("MoleculeNet/ESOL", "regression"),
        ("MoleculeNet/Tox12", "did you mean 'tox21'"),
        ("MoleculeNet/BBBP", "no network"),
        ("KarateClub", "benchmark = classes"),
    ]:
        with pytest.raises(InputError, match=message):
            load_collection(Data(f"pyg:{name}"))
