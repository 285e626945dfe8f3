"""Every sample of a class has the same chance to be in the memory."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from cgl.api import Reservoir


def offer(reservoir, nodes, random):
    nodes = np.asarray(nodes, int)
    return reservoir.draw(SimpleNamespace(ids=nodes.astype(str), labels=nodes % 2), random)


def test_a_sample_that_is_offered_again_gets_no_further_chance():
    counts = np.zeros(200)
    for seed in range(200):
        reservoir, random = Reservoir(10), np.random.default_rng(seed)
        for nodes in [range(200), *[range(100)] * 9]:
            offer(reservoir, nodes, random)
        counts[reservoir.ids.astype(int)] += 1
    assert abs(counts[:100].sum() / counts.sum() - 0.5) < 0.03
    assert chisquare(counts).pvalue > 0.01


@given(st.lists(st.lists(st.integers(0, 12), max_size=12), max_size=6), st.integers(0, 4))
def test_the_positions_give_its_members_and_each_class_is_as_full_as_it_can_be(offers, budget):
    reservoir, random, members, seen = Reservoir(budget), np.random.default_rng(0), [], set()
    for nodes in offers:
        stay, enter = offer(reservoir, nodes, random)
        members, seen = [members[i] for i in stay] + [nodes[i] for i in enter], seen | set(nodes)
        assert list(map(str, members)) == reservoir.ids.tolist()
        assert len(set(members)) == len(members)
        for label in (0, 1):
            offered = sum(each % 2 == label for each in seen)
            assert sum(each % 2 == label for each in members) == min(budget, offered)
