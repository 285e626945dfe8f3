"""The methods with a memory hold what the budget says, and the cost table counts it."""

import copy
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from cgl.api import Reservoir
from cgl.api.samples import samples_of
from cgl.evaluation.metrics import ScoreMatrices, stage_scores
from cgl.settings import schema_of
from cgl.strategies import known
from cgl.strategies.cat.condensing import RealNodes, condense, encoder
from cgl.tasks.node.samples import NodeSamples
from tests import small_streams
from tests.benchmarks.classes.graphs import build, run, settings, small_graph
from tests.strategies.test_reservoir import GROUP

WITH_BUDGET = [p.name for p in schema_of().parts.values() if "memory_budget" in p.fields]
OWN_CLASSES = ("gem", "gem_by_epoch")  # whose memories never meet a new class


def final(**fields):
    fields = {"epochs": 40, "dropout": 0, "edges": "drop", "width": 16} | fields
    tested = run(small_graph(features=32), **fields).predictions.query("split == 'test'")
    return ScoreMatrices.of(stage_scores(tested, balanced=True)).final()


@pytest.mark.parametrize(
    "strategy", [*(each for each in WITH_BUDGET if each not in OWN_CLASSES), "joint"]
)
def test_it_forgets_less_than_naive_unless_its_memory_is_empty(strategy):
    own, naive = final(strategy=strategy, memory_budget=15, pignn_lambda=1), final(strategy="naive")
    assert naive["BWT"] < -0.8
    assert own["BWT"] > naive["BWT"] + 0.4 and own["ACC"] > naive["ACC"] + 0.25
    if strategy not in ("joint", "continualgnn"):  # which has a penalty as well
        assert final(strategy=strategy, memory_budget=0)["ACC"] < own["ACC"] - 0.2


def test_gem_lets_a_new_class_take_over_unless_its_memory_covers_all_classes():
    plain, wider = (final(strategy=s, memory_budget=15) for s in ("gem", "gem_all_classes"))
    assert plain["ACC"] < 0.4 and wider["ACC"] > 0.6


def test_condensed_nodes_teach_more_than_as_many_random_ones():
    fields = {"strategy": "cat", "memory_budget": 1, "cat_lr": 0.1, "cat_width": 64}
    assert final(cat_steps=100, **fields)["ACC"] > final(cat_steps=0, **fields)["ACC"] + 0.15


def test_condensing_brings_the_class_means_together_under_unseen_encoders():
    rng = np.random.default_rng(0)
    real = rng.normal(1, 1, (200, 10)).astype(np.float32)
    fields = {"cat_steps": 150, "cat_lr": 0.05, "cat_width": 32, "cat_batch": 50}
    fields = settings(strategy="cat", **fields).strategy.visible()
    small = condense(
        real[:8], np.array([8]), RealNodes(real, np.zeros(200, int), np.ones(200)), fields, rng
    )
    gaps = np.zeros(2)
    for weight in (encoder(10, 32, rng) for _ in range(20)):
        *means, wanted = (encoded(x, weight).mean(0) for x in (real[:8], small, real))
        gaps += [torch.dist(each, wanted) for each in means]
    assert gaps[1] < 0.7 * gaps[0]


def encoded(x, weight):
    return torch.nn.functional.normalize((torch.as_tensor(x) @ torch.tensor(weight)).relu())


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(("width", "batch"), [(20, 0), (64, 7), (150, 0)])
def test_condensing_takes_the_steps_of_autograd(form, width, batch):
    """Some rows are empty, and so have no length to be scaled by."""
    rng, quotas, kinds = np.random.default_rng(width), np.array([3, 1, 2]), np.arange(40) % 3
    real = (rng.normal(size=(40, 9)) * (rng.random((40, 9)) < 0.3)).astype(np.float32)
    real[[2, 20]], weights = 0, rng.uniform(1, 3, 40).astype(np.float32)
    start = real[:6] + np.outer(real[:6].any(axis=1), weights[:9]) / 4
    fields = {"cat_steps": 4, "cat_lr": 0.05, "cat_width": width, "cat_batch": batch}
    fields, random = settings(strategy="cat", **fields).strategy.visible(), copy.deepcopy(rng)
    found = condense(start, quotas, RealNodes(form(real), kinds, weights), fields, rng)

    x = torch.tensor(start, requires_grad=True)
    adam = torch.optim.Adam([x], lr=0.05)
    for _ in range(4):
        weight = encoder(9, width, random)
        adam.zero_grad()
        for kind, own in enumerate(x.split(quotas.tolist())):
            rows = np.flatnonzero(kinds == kind)
            rows = random.choice(rows, batch, replace=False) if batch else rows
            wanted = torch.tensor(weights[rows] / weights[rows].sum()) @ encoded(real[rows], weight)
            (encoded(own, weight).mean(0) - wanted).square().sum().backward()
        adam.step()
    np.testing.assert_allclose(found, x.detach(), atol=1e-4)


def test_ssm_per_sample_with_no_neighbours_is_plain_replay():
    fields = {"ssm_neighbours": 0, "memory_budget": 4}
    ssm, replay = (run(strategy=each, **fields) for each in ("ssm_per_sample", "replay"))
    assert ssm.predictions["score"].equals(replay.predictions["score"])
    assert run(strategy="ssm_per_sample", memory_budget=4).nodes_held > 2 * replay.nodes_held


@pytest.mark.parametrize("strategy", ["replay", "derpp", "cat", "ergnn"])
def test_the_budget_holds_where_classes_come_in_turn_and_where_they_return(strategy):
    outcome = run(strategy=strategy, memory_budget=3)
    assert outcome.nodes_held == 3 * 4  # the last stage begins with four classes
    features = outcome.nodes_held * (12 * 4 + 4)
    assert features <= outcome.bytes_held <= 2 * features
    fields = {"train_nodes": "new", "cat_steps": 2}
    assert small_streams.run(strategy=strategy, memory_budget=3, **fields).nodes_held == 3 * 3


def test_bytes_held_count_neighbours_edges_and_anchors():
    dataset = build(edges="drop")
    graph, old = dataset.step(3).graph, dataset.step(2).trainable()
    links = graph.adjacency.toarray() > 0
    near = links[old].any(axis=0)
    reach, edges = links[near].any(axis=0).sum(), links[near].sum() - near.sum()
    joint, naive, ewc = (run(strategy=name, edges="drop") for name in ("joint", "naive", "ewc"))
    assert (joint.nodes_held, joint.bytes_held) == (reach, 48 * reach + 8 * edges + 4 * len(old))
    assert (naive.nodes_held, naive.bytes_held) == (0, 0)
    weights = sum(each.size for name, each in ewc.state.items() if name != "classify.known")
    assert ewc.nodes_held == 0 and 8 * weights <= ewc.bytes_held <= 17 * weights


@pytest.mark.parametrize("strategy", ["replay", "derpp_stage_end", "gem", "ergnn", "pignn", "cat"])
@pytest.mark.parametrize("per", GROUP)
def test_each_method_fills_the_places_of_each_rule(strategy, per, monkeypatch):
    """On a stream whose classes come back."""
    fields = {"strategy": strategy, "memory_budget": 4, "memory_per": per, "train_nodes": "new"}
    fields |= {"cat_steps": 1, "cat_split": "equal" if "class" in per else "share", "epochs": 1}
    select, offers, sizes = known()[strategy].select, Counter(), []

    def counted(self, stage, offered, random):
        sizes.append((len(self.memory), sum(min(4, count) for count in offers.values())))
        offers.update(GROUP[per](label, stage) for label in offered.labels)
        return select(self, stage, offered, random)

    monkeypatch.setattr(known()[strategy], "select", counted)
    small_streams.run(engine="torch", **fields)
    assert len(sizes) == 4 and all(held == places for held, places in sizes)


@given(st.integers(0, 12), st.integers(0, 2**32))
def test_a_reservoir_holds_each_class_up_to_its_budget_and_no_sample_twice(budget, seed):
    step, rng = STEP, np.random.default_rng(seed)
    reservoir, offered, memory = Reservoir(budget), set(), np.empty(0, str)
    for _ in range(3):
        samples = samples_of(NodeSamples.of(step, rng.permutation(step.trainable())[:30]))
        stay, enter = reservoir.draw(samples, rng)
        memory, offered = np.append(memory[stay], samples.ids[enter]), offered | {*samples.nodes}
    assert memory.tolist() == reservoir.ids.tolist() and len(set(memory)) == len(memory)
    sizes = np.bincount(step.label[list(offered)], minlength=6)
    assert np.array_equal(np.bincount(reservoir.labels, minlength=6), np.minimum(sizes, budget))


STEP = build().step(3)
