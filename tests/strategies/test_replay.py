import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestCentroid

from cgl.api.samples import sets_of
from cgl.engines.objective import projected
from cgl.strategies import ergnn
from cgl.training.loop import StageSequence
from tests.benchmarks.classes import graphs
from tests.small_streams import build, run, selections


def choices(**fields):
    """Each step, with the nodes of each graph that the strategy trains on."""
    return [(own.stage_context.step, sets_of(chosen)[0]) for own, chosen in selections(**fields)]


@pytest.mark.parametrize("balance", ["weight", "cut"])
def test_kar_gives_each_class_an_equal_say_among_the_replayed(balance):
    step, (part,) = choices(strategy="kar", kar_balance=balance)[-1]
    old = part.nodes < step.first_new
    totals = np.bincount(part.y[old], part.weight[old])
    np.testing.assert_allclose(totals, old.sum() / 3)
    assert set(part.nodes[old]) <= set(step.changed)
    assert part.nodes[~old].tolist() == [n for n in step.trainable() if n >= step.first_new]
    assert (part.weight[~old] == 1).all()


def test_retraining_takes_all_training_nodes_and_no_removed_one():
    dataset = build()
    _, (part,) = choices(strategy="retraining")[-1]
    assert part.nodes.tolist() == dataset.held_out(4, "train").tolist()
    assert len(part) < (dataset.part == 0).sum()


@pytest.mark.parametrize("sampler", ["cm", "mf"])
def test_ergnn_replays_the_best_nodes_without_edges_at_the_weight_beta(sampler):
    fields = {"ergnn.memory_budget": 3, "ergnn_sampler": sampler, "ergnn_distance": 4.5}
    (_, (first,)), (_, (current, buffer)), *_ = choices(strategy="ergnn", **fields)
    old = 3 * len(set(first.y))
    assert buffer.graph.adjacency.nnz == len(buffer) == old + 3 * len(set(current.y))
    total = len(current) + len(buffer)
    assert current.weight.sum() / total == pytest.approx(beta := len(buffer) / total)
    assert buffer.weight.sum() / total == pytest.approx(1 - beta)
    x = first.graph.x[first.nodes]
    for label in set(first.y):
        own, kept = x[first.y == label], buffer.graph.x[:old][buffer.y[:old] == label]
        rank = {
            "cm": lambda rows: (cdist(rows, x[first.y != label]) < 4.5).sum(axis=1),  # noqa: B023
            "mf": lambda rows: cdist(rows, [own.mean(axis=0)]).ravel(),  # noqa: B023
        }[sampler]
        np.testing.assert_allclose(np.sort(rank(kept)), np.sort(rank(own))[:3])


def test_continualgnn_adds_only_nodes_within_two_hops_and_a_bounded_memory():
    step, (part,) = choices(strategy="continualgnn", memory_budget=0)[-1]
    changed = step.trainable(step.changed)
    assert set(changed) < set(part.nodes) <= set(step.graph.within(2, changed))
    fields = {"continualgnn.memory_budget": 20, "continualgnn_ratio": 0}
    _, (part,) = choices(strategy="continualgnn", **fields)[-1]
    assert 0 < len(set(part.nodes) - set(changed)) <= 20


@pytest.mark.parametrize(
    ("scenario", "sampler", "classes", "repeats"),
    [
        ("class", "random", 2, False),
        ("class", "full_batch", 1, False),
        ("task", "full_batch", 2, True),
    ],
)
def test_gem_chooses_and_weights_its_memory_as_cglb_does(scenario, sampler, classes, repeats):
    fields = {"scenario": scenario, "gem_sampler": sampler, "gem.memory_budget": 15}
    sequence = StageSequence(graphs.build(**fields), graphs.settings(strategy="gem", **fields), 0)
    next(sequence)
    memory = sequence._learner.strategy._by_stage[1]
    assert len(memory) == 15 and (len(set(memory.ids)) < 15) == repeats
    np.testing.assert_allclose(
        np.bincount(memory.labels, memory.weights), [15 / classes] * classes, rtol=1e-6
    )


@pytest.mark.parametrize("strategy", ["lwf", "mas", "twp", "ergnn"])
@pytest.mark.slow
def test_both_engines_agree_within_tasks(strategy):
    fields = {"strategy": strategy, "scenario": "task", "dropout": 0, "lwf_lambda": 5}
    # With equally weighted classes, the first gradient of a head's bias is rounding error alone,
    # which Adam turns into a full step. So is LwF's for the old classes, unless there is a decay.
    fields |= {"headless": True, "weight_decay": 0.01}
    one, other = (graphs.run(engine=e, **fields).predictions for e in ("torch", "compiled"))
    np.testing.assert_allclose(one["score"], other["score"], atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("margin", [0, 0.5])
def test_gem_solves_its_quadratic_programme(seed, margin):
    rows = np.random.default_rng(seed).normal(size=(4, 10))
    g = -rows[0] + rows[1]
    p, q = rows @ rows.T + 0.001 * np.eye(4), rows @ g
    v = minimize(
        lambda v: v @ p @ v / 2 + q @ v, np.ones(4), bounds=[(margin, None)] * 4, tol=1e-14
    ).x
    found = projected(torch.tensor(g), torch.tensor(rows), margin)
    np.testing.assert_allclose(found, g + v @ rows, atol=1e-4)
    assert torch.equal(projected(found, found[None], margin), found)


@given(st.integers(0, 2**32), st.integers(0, 12), st.sampled_from([0.01, 0.4, 1.5, 9]))
def test_ergnn_stops_counting_only_where_that_changes_no_choice(seed, budget, near):
    rng = np.random.default_rng(seed)
    candidates, others = rng.normal(size=(40, 2)), rng.normal(size=(60, 2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ergnn, "_CANDIDATES", 7)
        patch.setattr(ergnn, "_OTHERS", 25)
        found = ergnn.count_near(candidates, others, near, budget)
    expected = (cdist(candidates, others) < near).sum(axis=1)
    kept = (np.argsort(each, kind="stable")[:budget] for each in (found, expected))
    np.testing.assert_array_equal(*kept)


def test_ergnn_measures_sparse_and_dense_features_as_scipy_does():
    x = sparse.random_array((9, 30), density=0.2, format="csr", dtype=np.float32, rng=0)
    for a, b in ((x, x), (x, x.toarray()), (x.toarray(), x.toarray())):
        np.testing.assert_allclose(ergnn.distances(a, b), cdist(*[x.toarray()] * 2), atol=1e-6)


def test_nearest_mean_predicts_as_scikit_learn_does():
    dataset = build()
    step, tested = dataset.step(4), dataset.held_out(4, "test")
    x, trained = step.graph.adjacency @ (step.graph.adjacency @ step.graph.x), step.trainable()
    expected = NearestCentroid().fit(x[trained], step.label[trained]).predict(x[tested])
    found = run(strategy="nearest_mean").predictions.query("trained == 4 and split == 'test'")
    assert found.set_index("sample")["predicted"][dataset.names[tested]].tolist() == list(expected)
