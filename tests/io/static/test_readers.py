"""Every layout of one graph gives the graph that PyG and networkx see in it."""

import gzip
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric.data import Data as Graph
from torch_geometric.datasets import Actor, EllipticBitcoinDataset, KarateClub, WebKB
from torch_geometric.io import read_npz

import sweep
from cgl import benchmarks
from cgl.io import cache
from cgl.io.static import load_graph
from cgl.io.streams import read_stream
from tests.commands import inline
from tests.io.transactions.logs import saved

RNG = np.random.default_rng(0)
SIZE = 40
Y = np.arange(SIZE) % 4
X = (RNG.random((SIZE, 30)) < 0.06).astype(np.float32)
ENDS = RNG.integers(SIZE, size=(2, 90))  # with repeats, self-loops and both directions
EDGES = {
    frozenset(map(str, pair)) for pair in nx.Graph(ENDS.T.tolist()).edges if len(set(pair)) > 1
}


def write_npz(path, x=X, **changes):
    matrices = {"adj": csr_array((np.ones(90), tuple(ENDS)), (SIZE, SIZE)), "attr": csr_array(x)}
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{name}_{p}": getattr(each, p) for name, each in matrices.items() for p in parts}
    arrays = {k: v for k, v in (arrays | {"labels": Y} | changes).items() if v is not None}
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays)
    return path


def write_ogb(folder):
    (raw := folder / "raw").mkdir()
    for name, values in {"edge": ENDS.T, "node-feat": X, "node-label": Y}.items():
        with gzip.open(raw / f"{name}.csv.gz", "wt") as file:
            np.savetxt(file, values, fmt="%g", delimiter=",")
    return folder


def write_tables(folder):
    nodes = pd.DataFrame(X).add_prefix("x").assign(id=range(SIZE), label=Y)
    nodes.to_csv(folder / "nodes.csv", index=False)
    pd.DataFrame({"source": ENDS[0], "target": ENDS[1]}).to_csv(folder / "edges.csv", index=False)
    return folder


def write_dotted_npz(folder):
    with np.load(write_npz(folder / "g.npz")) as arrays:
        renamed = {key.replace("_", "_matrix."): each for key, each in arrays.items()}
    np.savez(folder / "g.npz", **renamed)
    return folder / "g.npz"


def write_edge_list_npz(folder):
    np.savez(folder / "g.npz", node_features=X, node_labels=Y, edges=ENDS.T)
    return folder / "g.npz"


def write_linqs(folder):
    np.savetxt(folder / "g.content", np.c_[range(SIZE), X, Y][::-1], "%d", "\t")
    np.savetxt(folder / "g.cites", ENDS.T, "%d", "\t")
    return folder


def write_geom_gcn(folder, places=False):
    def features(x):
        return ",".join(map(str, [*np.flatnonzero(x), 0] if places else x.astype(int)))

    header = "feature(feature_amount:29)" if places else "feature"
    order = range(SIZE)[:: -1 if places else 1]
    lines = "".join(f"{i}\t{features(X[i])}\t{Y[i]}\n" for i in order)
    saved(folder / "raw/out1_node_feature_label.txt", f"node_id\t{header}\tlabel\n{lines}")
    edges = "".join(f"{source}\t{target}\n" for source, target in ENDS.T)
    saved(folder / "raw/out1_graph_edges.txt", f"node_id\tnode_id\n{edges}")
    return folder


def by_name(_):
    write_npz(cache.folder() / "pyg/CoraFull/cora/raw/cora.npz")
    return "pyg:CoraFull"


LAYOUTS = {
    "npz": lambda folder: write_npz(folder / "g.npz"),
    "dense npz": lambda folder: write_npz(folder / "g.npz", attr_data=None, attr_matrix=X),
    "dotted npz": write_dotted_npz,
    "npz with a list of edges": write_edge_list_npz,
    "linqs": write_linqs,
    "geom-gcn": write_geom_gcn,
    "ogb": write_ogb,
    "tables": write_tables,
    "Data": lambda _: Graph(torch.tensor(X), torch.tensor(ENDS), y=torch.tensor(Y)),
    "sparse Data": lambda _: Graph(torch.tensor(X).to_sparse(), torch.tensor(ENDS), y=Y[:, None]),
    "pyg:NAME": by_name,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_graph(layout, tmp_path):
    graph = load_graph(sweep.Data(LAYOUTS[layout](tmp_path)))
    rows = graph.names.astype(int)
    np.testing.assert_array_equal(graph.x.toarray(), X[rows])
    assert [graph.classes[each] for each in graph.label] == Y[rows].astype(str).tolist()
    pairs = {frozenset(graph.names[[a, b]]) for a, b in zip(*graph.links.nonzero(), strict=True)}
    assert {pair for pair in pairs if len(pair) > 1} == EDGES
    assert graph.counts() == {"nodes": SIZE, "edges": len(EDGES), "classes": 4}
    assert [each.kept for each in graph.inputs][-2:] == [SIZE, len(EDGES)]


def assert_is_pygs(ours, theirs):
    np.testing.assert_array_equal(csr_array(ours.x).toarray(), theirs.x)
    assert [int(ours.classes[each]) for each in ours.label] == theirs.y.tolist()
    pairs = {frozenset(pair) for pair in theirs.edge_index.T.tolist() if pair[0] != pair[1]}
    assert {frozenset(p) for p in zip(*ours.links.nonzero(), strict=True) if p[0] != p[1]} == pairs


@pytest.mark.parametrize("name", ["texas", "film"])
def test_geom_gcn_is_what_pyg_reads(tmp_path, name):
    folder = write_geom_gcn(tmp_path / name, places=name == "film")
    masks = dict.fromkeys(["train_mask", "val_mask", "test_mask"], np.ones(SIZE, bool))
    for split in range(10):  # without which PyG would download them
        np.savez(folder / f"raw/{name}_split_0.6_0.2_{split}.npz", **masks)
    theirs = Actor(str(folder)) if name == "film" else WebKB(str(tmp_path), name)
    assert_is_pygs(load_graph(sweep.Data(folder)), theirs[0])


def test_a_data_set_of_pyg_that_needs_no_folder():
    assert_is_pygs(load_graph(sweep.Data("pyg:KarateClub")), KarateClub()[0])
    with pytest.raises(sweep.InputError, match="no published graph"):
        load_graph(sweep.Data("pyg:FakeDataset"))


def test_citations_of_papers_that_linqs_does_not_describe_are_counted(tmp_path):
    saved(tmp_path / "g.content", "bo99\t0\t1\tNeural Networks\n007\t1\t1\tTheory\n")
    saved(tmp_path / "g.cites", "bo99\t007\nbo99\t7\n")
    graph = load_graph(sweep.Data(tmp_path))
    assert (graph.names.tolist(), graph.classes) == (["bo99", "007"], ["Neural Networks", "Theory"])
    assert (graph.counts()["edges"], graph.inputs[1].dropped) == (1, {"unknown_nodes": 1})
    saved(tmp_path / "g.content", "a 0 1 x\n\nb 1 y\n")
    with pytest.raises(sweep.InputError, match=r"g.content, line 3: has 1 values, not 2"):
        load_graph(sweep.Data(tmp_path))


def test_a_class_of_geom_gcn_is_a_number_and_ogb_needs_edges(tmp_path):
    saved(tmp_path / "g/out1_node_feature_label.txt", "NODE_ID\tF\tY\n0\t1,0\t1\n1\t0,1\tn/a\n")
    with pytest.raises(sweep.InputError, match=r"label.txt, line 3: value 1 is 'n/a'"):
        load_graph(sweep.Data(tmp_path / "g"))
    saved(next(write_ogb(tmp_path).rglob("edge.csv.gz")), gzip.compress(b""))
    with pytest.raises(sweep.InputError, match=r"edge.csv.gz: is empty"):
        load_graph(sweep.Data(tmp_path))


def test_elliptics_unknown_is_no_class(tmp_path):
    root = cache.folder() / "pyg/EllipticBitcoinDataset"
    saved(root / "raw/elliptic_txs_features.csv", "1,1,0.5\n2,1,-2\n3,40,3\n4,40,0\n")
    saved(root / "raw/elliptic_txs_classes.csv", "txId,class\n1,1\n2,2\n3,unknown\n4,2\n")
    saved(root / "raw/elliptic_txs_edgelist.csv", "txId1,txId2\n1,2\n3,4\n")
    theirs = EllipticBitcoinDataset(str(root))[0]
    bare = Graph(torch.ones(4, 165), theirs.edge_index, y=theirs.y, node_time=torch.zeros(4))
    sweep.save_stream(bare, tmp_path / "saved")
    graphs = [load_graph(sweep.Data(s)) for s in (root, theirs, "pyg:EllipticBitcoinDataset")]
    for each in (*graphs, read_stream(tmp_path / "saved")):
        assert (each.classes, each.label.tolist()) == (["0", "1"], [1, 0, -1, 0])
    theirs.test_mask[2] = True  # so the class 2 is a real one
    assert load_graph(sweep.Data(theirs)).classes == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("files", "benchmark", "message"),
    [
        ("raw/edge.csv.gz raw/node-label.csv.gz", "nodes", "OGB without years.*= classes"),
        ("raw/edge.csv.gz raw/node-label.csv.gz", "classes", "OGB without node features"),
        ("raw/edge.csv.gz raw/graph-label.csv.gz", "classes", "ogbg.*many graphs"),
        ("raw/edge.csv.gz", "nodes", "ogbl"),
        ("raw/triplet-type-list.csv.gz", "classes", "several node types"),
        ("raw/ind.cora.allx", "classes", "Planetoid's pickles.*pyg:Planetoid"),
        ("X_A.txt X_graph_indicator.txt", "phishing", "a TU data set"),
        ("cora.content cora.cites", "nodes", "LINQS.*benchmark = classes"),
        ("raw/photo.npz", "classes", "name the file .*photo.npz"),
    ],
)
def test_a_folder_that_is_not_read_is_told_what_it_is(tmp_path, files, benchmark, message):
    for name in files.split():
        saved(tmp_path / name, "1")
    with pytest.raises(sweep.InputError, match=message):
        benchmarks.known()[benchmark].load(sweep.Data(tmp_path))


@pytest.mark.parametrize("write", [write_ogb, write_linqs, write_geom_gcn])
def test_describe_knows_a_static_graph_from_its_folder(tmp_path, write):
    found = json.loads(inline("describe", "--data", write(tmp_path), "--json").stdout)
    assert (found["nodes"], found["inputs"][-1]["rows"]) == (SIZE, 90)
    assert found["inputs"][-1]["dropped"]["self_loops"] == np.count_nonzero(ENDS[0] == ENDS[1])


def test_counts_of_words_become_ones_as_in_pyg(tmp_path):
    path = write_npz(tmp_path / "g.npz", 3 * X)
    ours, theirs = load_graph(sweep.Data(path)), read_npz(path)
    np.testing.assert_array_equal(ours.x.toarray(), theirs.x)
    assert 2 * ours.counts()["edges"] == theirs.num_edges
    assert "set to 1" in ours.notes[0]


def test_names_in_an_npz_may_be_utf8_bytes(tmp_path):
    path = write_npz(tmp_path / "g.npz", class_names=np.char.encode(list("abcé"), "utf-8"))
    assert load_graph(sweep.Data(path)).classes == list("abcé")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": Y, "edge_index": ENDS}, "x, y, edge_index; .*node_features.*adj_data"),
        ({"node_features": X, "node_labels": Y, "edges": ENDS / 1}, "integers, not float64"),
    ],
)
def test_an_npz_of_other_arrays_is_told_what_is_needed(tmp_path, arrays, message):
    np.savez(tmp_path / "g.npz", **arrays)
    with pytest.raises(sweep.InputError, match=message):
        load_graph(sweep.Data(tmp_path / "g.npz"))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickled object was loaded",)


def test_pickled_extras_are_never_loaded(tmp_path):
    trap = np.array([Trap()], object)
    graph = load_graph(
        sweep.Data(write_npz(tmp_path / "g.npz", idx_to_node=trap, class_names=trap))
    )
    assert graph.classes == ["0", "1", "2", "3"] and "class_names is pickled" in graph.notes[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": np.array([Trap()] * SIZE)}, "the array labels is pickled"),
        ({"labels": None}, "has no array labels"),
        ({"labels": Y[1:]}, "40 nodes and labels of the shape"),
        ({"labels": Y / 2}, "a label must be a whole number"),
        ({"class_names": np.array(["a", "b"])}, "only 2 have a name"),
        ({"class_names": np.array([b"\xe9"] * 4)}, "class_names is not UTF-8"),
        ({"node_names": np.array(["a"] * SIZE)}, "no name twice"),
        ({"adj_shape": [SIZE, 5]}, "make no CSR matrix"),
        ({"x": np.where(np.eye(SIZE, 30, -7), np.nan, X)}, r"feature 0 of node 7 .* is nan"),
        ({"x": np.where(np.eye(SIZE, 30, 2), np.inf, X)}, r"feature 2 of node 0 .* is inf"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, changes, message):
    with pytest.raises(sweep.InputError, match=f"g.npz: .*{message}"):
        load_graph(sweep.Data(write_npz(tmp_path / "g.npz", **changes)))


def test_a_cut_file_and_an_unknown_name_are_refused(tmp_path):
    path = write_npz(tmp_path / "g.npz")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(sweep.InputError, match="is damaged"):
        load_graph(sweep.Data(path))
    with pytest.raises(sweep.InputError, match="unknown data set of PyG 'CoraFul'"):
        load_graph(sweep.Data("pyg:CoraFul"))


def test_describe_knows_the_benchmark_from_the_file(tmp_path):
    path = write_npz(tmp_path / "g.npz", labels=np.arange(SIZE) % 5)
    found = json.loads(inline("describe", "--data", path, "--json").stdout)
    assert found["dropped_classes"] == ["4"]
    assert [stage["classes"] for stage in found["stages"]] == [["0", "1"], ["2", "3"]]
