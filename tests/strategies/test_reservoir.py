"""A memory keeps to its budget, and gives each sample of a group the same chance."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from cgl.api import Memory, NodeGraph, Reservoir
from cgl.api.samples import samples_of
from cgl.tasks.node.samples import NodeSamples

NODES = np.arange(200)
X = NODES[:, None].astype(np.float32)
GRAPH = NodeGraph(X, NodeGraph.of(X, np.empty((2, 0), np.int64)).adjacency, NODES.astype(str))
SAMPLES = samples_of(NodeSamples(GRAPH, NODES, NODES % 2, np.ones(200, np.float32)))
OFFERS = st.lists(st.lists(st.integers(0, 12), max_size=12), max_size=6)
GROUP = {
    "class": lambda label, stage: label,
    "stage": lambda label, stage: stage,
    "class_and_stage": lambda label, stage: (label, stage),
    "total": lambda label, stage: 0,
}


def offer(nodes):
    return SAMPLES[np.asarray(nodes, int)]


@pytest.mark.parametrize(("budget", "per"), [(10, "class"), (20, "total")])
def test_a_sample_that_is_offered_again_gets_no_further_chance(budget, per):
    counts = np.zeros(200)
    for seed in range(200):
        memory, random = Memory(budget, per), np.random.default_rng(seed)
        for stage, nodes in enumerate([range(100), range(200), *[range(100)] * 3]):
            memory.admit_random(stage, offer(nodes), random)
        counts[memory.ids.astype(int)] += 1
    assert abs(counts[:100].sum() / counts.sum() - 0.5) < 0.03
    assert chisquare(counts).pvalue > 0.01


@given(OFFERS, st.integers(0, 4))
def test_a_reservoirs_positions_give_its_members(offers, budget):
    reservoir, random, members = Reservoir(budget), np.random.default_rng(0), []
    for nodes in offers:
        stay, enter = reservoir.draw(offer(nodes), random)
        members = [members[i] for i in stay] + [nodes[i] for i in enter]
        assert list(map(str, members)) == reservoir.ids.tolist()


@given(OFFERS, st.integers(0, 4), st.sampled_from(list(GROUP)))
def test_each_group_is_as_full_as_it_can_be_and_the_columns_follow(offers, budget, per):
    memory, random, seen = Memory(budget, per), np.random.default_rng(0), set()
    for stage, nodes in enumerate(offers):
        new = memory.admit_random(stage, offer(nodes), random)
        memory.store(new, twice=2 * new.nodes)
        seen |= {(GROUP[per](node % 2, stage), node) for node in nodes}
        members = memory.samples.nodes
        held = [(GROUP[per](n % 2, s), n) for n, s in zip(members, memory.stages, strict=True)]
        assert len(set(held)) == len(held) and set(held) <= seen
        offered = Counter(group for group, _ in seen)
        assert Counter(g for g, _ in held) == +Counter(
            {g: min(budget, n) for g, n in offered.items()}
        )
        assert memory.columns["twice"].tolist() == (2 * members).tolist()
        assert memory.ids.tolist() == members.astype(str).tolist()


@pytest.mark.parametrize(
    ("per", "kept"),
    [
        ("class", [0, 1, 2, 5]),
        ("stage", [0, 1, 2, 4]),
        ("class_and_stage", [0, 1, 2, 4, 5, 6, 7, 9]),
        ("total", [0, 1]),
    ],
)
def test_a_rule_keeps_the_best_of_each_group(per, kept):
    memory = Memory(2, per)
    for stage, nodes in enumerate([[8, 1, 4, 7, 6], [9, 0, 5, 2]]):
        memory.store(memory.admit_best(stage, offer(nodes), lambda each: np.argsort(each.nodes)))
    assert sorted(memory.samples.nodes) == kept


def test_storing_other_rows_than_entered_is_refused():
    memory = Memory(2)
    memory.admit_random(1, offer(range(10)), np.random.default_rng(0))
    with pytest.raises(ValueError, match="has 4 members, but 10 samples"):
        memory.store(offer(range(10)))
