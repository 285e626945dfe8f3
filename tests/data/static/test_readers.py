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
from torch_geometric.io import read_npz

import sweep
from cgl.data import cache
from cgl.data.static import load_graph
from tests.commands import inline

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


def by_name(_):
    write_npz(cache.folder() / "pyg/CoraFull/cora/raw/cora.npz")
    return "pyg:CoraFull"


LAYOUTS = {
    "npz": lambda folder: write_npz(folder / "g.npz"),
    "dense npz": lambda folder: write_npz(folder / "g.npz", attr_data=None, attr_matrix=X),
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


def test_counts_of_words_become_ones_as_in_pyg(tmp_path):
    path = write_npz(tmp_path / "g.npz", 3 * X)
    ours, theirs = load_graph(sweep.Data(path)), read_npz(path)
    np.testing.assert_array_equal(ours.x.toarray(), theirs.x)
    assert 2 * ours.counts()["edges"] == theirs.num_edges
    assert "set to 1" in ours.notes[0]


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
