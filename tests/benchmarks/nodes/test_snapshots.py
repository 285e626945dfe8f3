import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.benchmarks.nodes import timeline
from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.benchmarks.nodes.summary import summarise_stream
from cgl.common.errors import InputError
from tests import small_streams as small
from tests.commands import small_network
from tests.small_streams import STEPS, changing_graphs


@settings(max_examples=100)
@given(changing_graphs(), st.integers(0, 3))
def test_the_change_region_is_that_of_networkx(case, hops):
    data, snapshots = case
    line = timeline.of_stream(data, STEPS)
    for stage, (before, now) in enumerate(zip([nx.Graph(), *snapshots], snapshots, strict=False)):
        edges = [set(map(frozenset, each.edges)) for each in (before, now)]
        seeds = (set(now) - set(before)).union(*(edges[0] ^ edges[1]))
        seeds |= {n for gone in set(before) - set(now) for n in before[gone]}
        expected = {n for s in seeds & set(now) for n in nx.ego_graph(now, s, hops)}
        region = line.graphs[stage].within(hops, line.changed[stage])
        assert set(line.names[region]) == expected


@given(changing_graphs())
def test_each_snapshot_and_its_counts_are_those_of_networkx(case):
    data, snapshots = case
    line = timeline.of_stream(data, STEPS)
    for graph, expected in zip(line.graphs, snapshots, strict=True):
        rows = [i for i, name in enumerate(line.names) if name in expected]
        loops = nx.to_numpy_array(expected, line.names[rows].tolist()) + np.eye(len(rows))
        scale = loops.sum(axis=1) ** -0.5
        found = graph.adjacency.toarray()[np.ix_(rows, rows)]
        np.testing.assert_allclose(found, scale[:, None] * loops * scale, atol=1e-6)
        assert graph.adjacency.nnz - graph.adjacency.shape[0] == 2 * expected.number_of_edges()
    summary = summarise_stream(line)
    for kind in ("nodes", "edges"):
        counts = [len(getattr(each, kind)) for each in snapshots]
        net = np.subtract(summary[f"stage_{kind}_added"], summary[f"stage_{kind}_removed"])
        assert summary[f"stage_{kind}"] == counts == net.cumsum().tolist()


def test_merged_steps_end_on_the_same_graph_and_too_many_stages_are_refused():
    data = small.small_stream()
    whole, merged = (timeline.of_stream(data, stages) for stages in (STEPS, 2))
    assert (whole.graphs[1].adjacency != merged.graphs[0].adjacency).nnz == 0
    assert (whole.graphs[3].adjacency != merged.graphs[1].adjacency).nnz == 0
    with pytest.raises(InputError, match="4 steps, fewer than the 5 stages"):
        timeline.of_stream(data, 5)


def test_no_seed_tests_or_trains_on_a_validation_node():
    data = small.small_stream(nodes=4000)
    one, other = (small.build(data, seed).part for seed in (0, 1))
    assert np.array_equal(one == 1, other == 1)
    assert not np.array_equal(one == 2, other == 2)
    np.testing.assert_allclose(np.bincount(one[one >= 0]) / (one >= 0).sum(), [0.7, 0.1, 0.2], 0.15)


def test_a_network_is_a_stream_whose_features_hold_no_label():
    network = small_network()
    line = NodeBenchmark(network).timeline(small.settings().benchmark.fields)
    expected = nx.Graph(zip(network.accounts[network.sender], network.accounts[network.receiver]))  # noqa: B905
    expected.remove_edges_from(nx.selfloop_edges(expected))
    degrees = np.diff(line.graphs[-1].adjacency.indptr) - 1
    assert dict(zip(line.names, degrees, strict=True)) == dict(expected.degree)
    assert line.graphs[-1].x.shape == (len(line.names), 7)
    assert not any(np.array_equal(column > 0, line.label == 1) for column in line.graphs[-1].x.T)
