import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import ridge_regression
from sklearn.metrics.pairwise import cosine_similarity

from cgl.common.sparse import Sparse
from cgl.strategies._quotas import class_quotas
from cgl.strategies.ccc.cgc import _probe, cluster_means
from cgl.strategies.ccc.condensed import condense, similarity_edges
from cgl.strategies.ccc.evolve import EvolveGCN, EvolvingLayer
from cgl.strategies.ccc.gradient import set_gradients
from tests.small_streams import build, selections, settings, small_stream


def ccc_fields(**fields):
    return settings(strategy="ccc", **fields).strategy.visible()


def random():
    return np.random.default_rng(0)


@given(st.lists(st.integers(0, 500), min_size=1, max_size=8).filter(any), st.floats(0.001, 1))
def test_quotas_follow_the_counts(counts, ratio):
    counts = np.array(counts)
    quotas = class_quotas(counts, ratio)
    assert np.array_equal(quotas > 0, counts > 0)
    assert (quotas <= counts).all()
    assert (np.delete(np.abs(quotas - ratio * counts), counts.argmax()) <= 1).all()
    assert abs(quotas.sum() - ratio * counts.sum()) <= len(counts)


@pytest.mark.parametrize("condenser", ["cgc", "random"])
def test_condensed_class_shares_follow_the_training_labels(condenser):
    step = build(small_stream(nodes=3000, classes=5)).steps[-1]
    y = step.label[step.trainable()]
    small = condense(step, ccc_fields(ccc_condenser=condenser), random())
    assert len(small.y) == len(small.graph.x) == len(y) // 10
    np.testing.assert_allclose(
        np.bincount(small.y) / len(small.y), np.bincount(y) / len(y), 0, 0.02
    )
    assert len(condense(step, ccc_fields(ccc_max_nodes=40), random()).y) == 40


def test_cgc_finds_planted_clusters_and_leaves_none_empty():
    centres = 10 * np.eye(6, dtype=np.float32)
    x = np.repeat(centres, 20, axis=0) + random().normal(0, 0.05, (120, 6)).astype(np.float32)
    y = np.repeat([0, 1], 60)
    means = cluster_means([x, x, x], y, np.array([3, 3]), 10, 0.5, random())
    assert sorted(means[:3].argmax(axis=1)) == [0, 1, 2]
    np.testing.assert_allclose(means[means.argmax(axis=1).argsort()], centres, atol=0.1)
    ones = np.ones((120, 6), np.float32)
    np.testing.assert_allclose(
        cluster_means([ones] * 3, y, np.array([4, 1]), 10, 0, random()), 1, 1e-5
    )


def test_similarity_edges_are_those_of_scikit_learn():
    x = random().normal(size=(600, 4))
    (row, column), weights = similarity_edges(x, 0.9)
    found, expected = np.zeros((600, 600)), cosine_similarity(x)
    found[row, column] = weights
    np.testing.assert_allclose(found, np.triu(expected * (expected >= 0.9), 1))


def test_a_node_matches_in_the_propagated_space():
    before, now = build().steps[1:3]
    small, nodes = condense(before, ccc_fields(), random()), np.arange(len(now.label))
    adjacency = now.graph.adjacency.toarray()
    expected = cosine_similarity(adjacency @ adjacency @ now.graph.x[nodes], small.graph.x)
    best, cosine = small.nearest(now.graph, nodes)
    assert np.array_equal(best, expected.argmax(axis=1))
    np.testing.assert_allclose(cosine, expected.max(axis=1), atol=1e-5)


def history_of_all_nodes(ccc):
    context = ccc.stage_context
    return ccc.extra_inputs(context.nodes(np.arange(len(context.step.label))))


@pytest.mark.parametrize("hops", [0, 1, 2])
def test_nodes_outside_the_region_get_exactly_zeros(hops):
    for ccc, _ in selections(strategy="ccc", ccc_hops=hops, ccc_match_threshold=-1):
        stage, step = ccc.stage_context.stage, ccc.stage_context.step
        filled = np.flatnonzero(history_of_all_nodes(ccc).any(axis=1))
        region = step.graph.within(hops, step.changed)
        assert filled.tolist() == (region.tolist() if stage > 1 else [])
    assert 0 < len(region) < len(step.label)


@pytest.mark.parametrize(("threshold", "share"), [(-1, 1), (1, 0)])
def test_history_for_all_nodes_needs_only_a_match(threshold, share):
    *_, (ccc, _) = selections(strategy="ccc", ccc_history="all", ccc_match_threshold=threshold)
    assert history_of_all_nodes(ccc).any(axis=1).mean() == share


@pytest.mark.parametrize(("kind", "nodes"), [("evolve_o", 9), ("evolve_h", 9), ("evolve_h", 2)])
def test_the_matrix_gru_is_the_published_one(kind, nodes):
    torch.manual_seed(0)
    layer, h, w = EvolvingLayer(3, 4, kind), torch.randn(nodes, 3), torch.randn(3, 4)
    layer.offset.data.normal_()
    z = w
    if kind == "evolve_h":
        score = (h @ layer.scorer.T / layer.scorer.norm()).ravel()
        top = score.topk(min(4, nodes)).indices.tolist()
        top += top[-1:] * (4 - len(top))
        z = torch.stack([h[i] * score[i].tanh() for i in top], dim=1)
    a, b, c = (each.chunk(3) for each in (layer.reads, layer.holds, layer.offset))
    update, reset = (torch.sigmoid(a[i] @ z + b[i] @ w + c[i]) for i in (0, 1))
    candidate = torch.tanh(a[2] @ z + b[2] @ (reset * w) + c[2])
    torch.testing.assert_close(layer(w, h), (1 - update) * w + update * candidate)


@pytest.mark.parametrize("kind", ["evolve_h", "evolve_o", "static"])
def test_only_an_evolving_encoder_remembers_earlier_snapshots(kind):
    graphs = [condense(step, ccc_fields(), random()).graph for step in build().steps]
    inputs = [(Sparse(each.adjacency, "cpu"), torch.from_numpy(each.x)) for each in graphs]
    model = EvolveGCN(12, 8, 3, kind).eval()
    assert torch.equal(model(inputs)[-1], model(inputs[-1:])[-1]) == (kind == "static")


@pytest.mark.parametrize("kind", ["evolve_h", "evolve_o", "static"])
@pytest.mark.parametrize("width", [1, 5, 20])
def test_the_written_out_gradient_is_that_of_autograd(kind, width):
    """The widest needs no projection, and has more units than a snapshot has nodes."""
    small = [condense(step, ccc_fields(ccc_edge_threshold=0.5), random()) for step in build().steps]
    graphs, y = [each.graph for each in small], np.concatenate([each.y for each in small])
    torch.manual_seed(0)
    model = EvolveGCN(12, width, 4, kind)
    model.known[:3] = True
    for each in model.parameters():
        each.data += 0.2 * torch.randn_like(each)
    torch.manual_seed(1)
    h = model([(each.torch_adjacency(), torch.from_numpy(each.x)) for each in graphs])
    logits = torch.cat(h) @ model.head.T + torch.where(model.known, model.head_bias, -torch.inf)
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(y))
    expected = torch.autograd.grad(loss, [*model.parameters()])
    torch.manual_seed(1)
    set_gradients(model, [each.adjacency for each in graphs], np.vstack([g.x for g in graphs]), y)
    for (name, found), wanted in zip(model.named_parameters(), expected, strict=True):
        limit = 1e-4 * wanted.abs().max().item() + 1e-8
        np.testing.assert_allclose(found.grad, wanted, atol=limit, err_msg=name)


@pytest.mark.parametrize("features", [4, 50])
def test_the_probe_is_scikit_learns_ridge_regression(features):
    x, y = random().normal(size=(20, features)), np.arange(20) % 3
    expected = ridge_regression(x, np.eye(3)[y], 1e-4 * np.square(x).sum() / features)
    np.testing.assert_allclose(_probe(x, y), expected.T, atol=1e-10)
