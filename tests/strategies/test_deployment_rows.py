"""The rows `frozen`, `window` and `boosted_trees`."""

from itertools import pairwise

import networkx as nx
import numpy as np

from cgl.api.samples import samples_of
from cgl.tasks.node.samples import NodeSamples
from cgl.training.loop import StageSequence
from tests import small_streams as small
from tests.strategies.constructed import accuracies, told_by_a_neighbour


def stages(**fields):
    return [*StageSequence(small.build(), small.settings(engine="torch", **fields), 0)]


def test_frozen_trains_the_first_stage_as_naive_does_and_no_other():
    frozen, naive = stages(strategy="frozen"), stages(strategy="naive")
    assert [each.training.steps for each in frozen] == [4, 0, 0, 0]
    assert small.same(frozen[-1], naive[0])


def test_a_window_holds_the_last_stages_alone():
    new = [set(each.training.samples) for each in stages(strategy="naive", train_nodes="new")]
    window = stages(strategy="window", train_nodes="new", window_stages=2)
    expected = [new[0], *(one | other for one, other in pairwise(new))]
    assert [set(each.training.samples) for each in window] == expected


def test_the_means_over_neighbours_equal_those_of_networkx():
    step = small.build().step(2)
    graph, nodes = nx.from_scipy_sparse_array(step.graph.adjacency), step.trainable()
    around = [sorted(set(graph[node]) - {node}) for node in nodes]
    expected = [step.graph.x[each].sum(axis=0) / max(len(each), 1) for each in around]
    assert [] in around
    np.testing.assert_allclose(
        samples_of(NodeSamples.of(step, nodes)).neighbour_means(), expected, atol=1e-6
    )


def test_boosted_trees_learn_what_only_a_neighbour_shows():
    assert accuracies(told_by_a_neighbour("nodes"), strategy="boosted_trees")[0, 0] > 0.9
