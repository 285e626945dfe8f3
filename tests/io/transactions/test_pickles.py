import os
import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.request import Data
from cgl.io.transactions.files import load_network
from tests.io.transactions.graphs import graph

OLD = sorted(Path(__file__).with_name("old_networkx").glob("*.pkl"))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "MulDiGraph.pkl"
        path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content))
        return load_network(Data(path, **options))

    return read


def check(network):
    assert network.accounts.tolist() == ["0xaa", "0xbb", "0xcc"]
    assert network.label.tolist() == [1, -1, -1]
    assert (network.sender.tolist(), network.receiver.tolist()) == ([0, 0, 1, 2], [1, 1, 2, 2])
    assert network.amount.tolist() == [1.5, 1.5, 0, 2000]
    assert network.time.tolist() == [1500000000, 1500000000, 1500086400, 1500172800]
    assert network.reading.unmatched == ["0xdd"]


def test_files_of_old_networkx(read):
    assert {path.name[:3] for path in OLD} == {"2.1", "2.5"}
    for path in OLD:
        check(read(path.read_bytes()))


@pytest.mark.parametrize("number", [float, np.float64, str])
@pytest.mark.parametrize("protocol", [2, 5])
def test_files_of_this_networkx(read, number, protocol):
    check(read(pickle.dumps(graph(nx, number), protocol)))


def test_labels_can_be_added_but_not_contradicted(read, tmp_path):
    (path := tmp_path / "more.csv").write_text("address,label\n0xBB,0\n")
    assert read(graph(nx), labels=path).label.tolist() == [1, 0, -1]
    path.write_text("address,label\n0xaa,0\n")
    with pytest.raises(InputError, match="0xaa has two different labels"):
        read(graph(nx), labels=path)


@pytest.mark.parametrize("call", [os.mkdir, os.system, eval, np.load, nx.read_gml, nx.DiGraph])
def test_a_pickle_that_names_any_other_callable_is_refused(read, tmp_path, call):
    class Call:
        def __reduce__(self):
            return call, (str(tmp_path / "made"),)

    made = graph(nx)
    made.graph["extra"] = Call()
    with pytest.raises(InputError, match=rf"names .*\.{call.__name__}, .*nothing was run"):
        read(made)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"amount": -1, "timestamp": 1}, "edge from 0xbb to 0xdd: amount is -1"),
        ({"amount": "much", "timestamp": 1}, "amount is 'much'"),
        ({"amount": float("nan"), "timestamp": 1}, "amount is nan"),
        ({"amount": 1}, "timestamp is missing"),
    ],
)
def test_a_bad_edge_is_named(read, attributes, message):
    made = graph(nx)
    made.add_edge("0xbb", "0xdd", **attributes)
    with pytest.raises(InputError, match=f"MulDiGraph.pkl.*{message}"):
        read(made)


def test_what_is_no_whole_graph(read, monkeypatch):
    whole = pickle.dumps(graph(nx))
    for content in [*(whole[:end] for end in range(0, len(whole), 37)), b"from,to", [1, 2]]:
        with pytest.raises(InputError, match=r"MulDiGraph\.pkl: is not a whole networkx"):
            read(content)
    monkeypatch.setattr(limits, "MOST_PICKLE_BYTES", 10)
    with pytest.raises(InputError, match="more than the limit"):
        read(whole)
