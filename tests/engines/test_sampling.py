"""Sampled neighbourhoods estimate the whole ones, and scoring in layers equals one pass."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import sweep
from cgl import gnns
from cgl.engines.hops import Fanout, hop_into
from cgl.tasks.node import layerwise
from tests.benchmarks.classes.graphs import build, run, small_graph
from tests.plugins.files import EXAMPLES

GRAPH = build(small_graph(edges=2000)).step(3).graph


def spread(nodes, gnn, fanout=None):
    """The matrix of the hop into these nodes, with a column for each node of the graph."""
    hop, inputs = hop_into(GRAPH, nodes, fanout)
    dense = np.zeros((len(nodes), len(GRAPH)))
    dense[:, inputs] = hop.matrix(gnns.known()[gnn]).toarray()
    return dense


@given(st.integers(1, 30), st.integers(0, 2**32))
def test_a_node_keeps_itself_and_distinct_real_neighbours(fanout, seed):
    rng = np.random.default_rng(seed)
    nodes = rng.permutation(len(GRAPH))[:40]
    kept = spread(nodes, "gin", Fanout(fanout, rng)) > 0
    whole = GRAPH.adjacency.toarray()[nodes] > 0
    assert (kept <= whole).all() and kept[np.arange(40), nodes].all()
    assert np.array_equal(kept.sum(axis=1), np.minimum(whole.sum(axis=1), fanout + 1))


@pytest.mark.parametrize("gnn", ["gcn", "sage", "gin"])
def test_the_sampled_aggregation_is_unbiased(gnn):
    nodes, fanout = np.arange(10), Fanout(4, np.random.default_rng(0))
    mean = np.mean([spread(nodes, gnn, fanout) for _ in range(1500)], axis=0)
    np.testing.assert_allclose(mean, spread(nodes, gnn), rtol=0.2)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("gnn", gnns.taking("node"))
def test_sampling_everything_and_scoring_in_pieces_equal_the_full_batch(gnn, sparse, monkeypatch):
    monkeypatch.setattr(layerwise, "_ATTENDED_EDGES", 200)
    monkeypatch.setattr(layerwise, "_EDGES", 200)
    data = small_graph()
    data = replace(data, x=csr_array(data.x * (data.x > 1))) if sparse else data
    fields = {"gnn": gnn, "strategy": "naive", "dropout": 0, "lr": 0.005, "layers": 3}
    fields |= {"engine": "torch"}
    whole = run(data, **fields).predictions
    sampled = run(data, sample_above=1, fanout=999, outer_fanout=999, **fields).predictions
    np.testing.assert_allclose(sampled["score"], whole["score"], atol=1e-3)


@pytest.mark.parametrize("gnn", ["gcn", "jumping_sage"])
def test_small_sampled_batches_learn_and_repeat(gnn):
    fields = {"benchmark": "classes", "classes_per_stage": 10, "strategy": "joint", "gnn": gnn}
    fields |= {"epochs": 6, "lr": 0.02, "sample_above": 1, "batch_nodes": 200, "fanout": 3}
    first, again = (sweep.run_sequence(fields, plugins=EXAMPLES / "jumping_sage.py") for _ in "12")
    assert first.metrics["ACC"] > 0.6
    assert first.predictions["score"].equals(again.predictions["score"])


def test_a_stage_samples_once_its_own_graph_is_large():
    edges = [step.graph.edge_count for step in build().steps]
    sizes = [len(s.trainable(np.arange(s.first_new, len(s.label)))) for s in build().steps]
    steps = run(strategy="naive", sample_above=edges[1], batch_nodes=10).steps
    assert steps == 4 * (2 + -(-sizes[2] // 10))
