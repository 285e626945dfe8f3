"""Which nodes a step trains on, and on what scale their features are."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.preprocessing import StandardScaler

from cgl import strategies
from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.benchmarks.scaling import standardised
from cgl.graphs.node_graph import Step
from tests.small_streams import STEPS, build, changing_graphs, run, same, settings, small_stream
from tests.strategies.test_own_classifiers import OWN_CLASSIFIERS


@given(changing_graphs(), st.integers(0, 3))
def test_a_region_is_what_networkx_finds_around_the_changes(drawn, hops):
    data, snapshots = drawn
    line = NodeBenchmark(data).timeline(settings().benchmark.fields)
    for graph, changed, snapshot in zip(line.graphs, line.changed, snapshots, strict=True):
        region = Step(graph, data.label, changed, 0).in_scope("region", hops)
        around = [nx.ego_graph(snapshot, name, hops) for name in data.names[changed]]
        assert set(data.names[region]) == set().union(*around)


@pytest.mark.parametrize(
    "strategy",
    sorted(
        set(strategies.taking("node"))
        - {"majority", "no_graph", "nearest_mean", "frozen"}
        - set(OWN_CLASSIFIERS)
    ),
)
def test_a_wider_reading_trains_on_more_nodes_and_never_on_a_held_out_one(strategy):
    dataset = build()
    fields = {"strategy": strategy, "continualgnn.memory_budget": 5, "continualgnn_ratio": 0.1}
    outcomes = [run(train_nodes=each, **fields) for each in ("touched", "region", "all")]
    for outcome in outcomes:
        assert set(outcome.trained["sample"]) <= set(dataset.names[dataset.part == 0])
    touched, region, whole = (each.samples_held for each in outcomes)
    takes_all = strategies.known()[strategy].centres == "all"
    assert touched < region <= whole or takes_all
    assert same(outcomes[0], outcomes[2]) == takes_all
    assert whole >= len(dataset.steps[-1].trainable())


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_standardised_features_are_those_of_scikit_learn(form):
    rng = np.random.default_rng(0)
    x = (rng.normal(3, 1, (200, 4)) * [1, 1e9, 1e-9, 1]).astype(np.float32)
    x[20:, 3] = 0
    found = csr_array(standardised(form(x))).toarray()
    np.testing.assert_allclose(
        found[:, :3], StandardScaler().fit_transform(x[:, :3].astype(float)), atol=1e-5
    )
    np.testing.assert_allclose(found[:, 3], x[:, 3] / np.sqrt(np.mean(x[:, 3] ** 2)), rtol=1e-5)


def test_standardising_reads_no_later_node():
    data = small_stream()
    x = data.x.copy()
    x[data.lives[0] == STEPS - 1] *= 100
    one, other = (run(each, standardise=True).predictions for each in (data, replace(data, x=x)))
    earlier = one["trained"] < STEPS
    assert one["score"][earlier].equals(other["score"][earlier])
    assert not one["score"].equals(other["score"])


@pytest.mark.parametrize("scale", [1e-20, 1e8, 1.7e9, 1e15])
def test_ccc_runs_with_a_feature_of_any_scale(scale):
    data = small_stream()
    x = data.x.copy()
    x[:, 0] = scale * (1 + data.lives[0] / 100)
    wild = replace(data, x=x if scale > 1 else data.x * np.float32(scale))
    assert np.isfinite(run(wild, strategy="ccc").predictions["loss"]).all()
    if scale > 1:
        tame = replace(data, x=x / np.float32([scale] + [1] * 11))
        one, other = (run(each, strategy="naive", standardise=True) for each in (wild, tame))
        np.testing.assert_allclose(one.predictions["score"], other.predictions["score"], atol=1e-3)
