"""Features that need scaling get it, from the nodes so far. All others stay as they are."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.preprocessing import StandardScaler

import sweep
from cgl.benchmarks.classes.benchmark import ClassBenchmark
from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.benchmarks.scaling import scaled_by_stage
from cgl.evaluation.metrics import ScoreMatrices, stage_scores
from cgl.training.loop import run_sequence
from tests import small_streams
from tests.benchmarks.classes import graphs

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=300).astype(np.float32)
RARE = (RANDOM.random(300) < 0.1).astype(np.float32)
SIZES = [100, 200, 300]
EACH_FORM = pytest.mark.parametrize("form", [np.asarray, csr_array])
EACH_BENCHMARK = pytest.mark.parametrize(
    ("small", "make", "kind"),
    [
        (small_streams, small_streams.small_stream, NodeBenchmark),
        (graphs, graphs.small_graph, ClassBenchmark),
    ],
    ids=["nodes", "classes"],
)


def dense(x):
    return x if isinstance(x, np.ndarray) else x.toarray()


@EACH_FORM
def test_binary_sparse_and_moderate_features_stay_as_they_are(form):
    x = form(np.column_stack([NOISE, 20 * NOISE, NOISE > -1, RARE, 900 * RARE, 1e-5 * RARE]))
    assert all(each is x for each in scaled_by_stage(x, SIZES))


@EACH_FORM
@pytest.mark.parametrize("column", [5000 + 900 * NOISE, 1e18 * NOISE**2, 1e-6 * NOISE])
def test_an_extreme_column_is_standardised_on_the_first_stage_and_keeps_that_scale(form, column):
    x = np.column_stack([NOISE, column]).astype(np.float32)
    scaler = StandardScaler().fit(x[:100, 1:].astype(float))
    for found in map(dense, scaled_by_stage(form(x), SIZES)):
        np.testing.assert_array_equal(found[:, 0], NOISE)
        np.testing.assert_allclose(
            found[:, 1:], scaler.transform(x[:, 1:].astype(float)), atol=1e-5
        )


@EACH_FORM
def test_a_huge_sparse_column_keeps_its_zeros(form):
    found = dense(scaled_by_stage(form(1e18 * RARE[:, None]), SIZES)[-1])[:, 0]
    assert ((found != 0) == (RARE != 0)).all() and found.max() < 10


@EACH_FORM
@given(st.lists(st.integers(-8, 18), min_size=6, max_size=6), st.integers(0, 1))
def test_later_nodes_change_no_stage_and_no_stage_keeps_an_extreme_value(form, powers, kept):
    sizes = np.repeat(np.reshape(10.0 ** np.array(powers), (3, 2)), 100, axis=0)
    x = (sizes * np.column_stack([NOISE, RARE])).astype(np.float32)
    whole, cut = scaled_by_stage(form(x), SIZES), SIZES[kept]
    before = scaled_by_stage(form(x[:cut]), SIZES[: kept + 1])
    np.testing.assert_array_equal(dense(whole[kept])[:cut], dense(before[kept]))
    assert all(np.abs(dense(each)[:n]).max() < 1000 for each, n in zip(whole, SIZES, strict=True))


@pytest.mark.slow
@EACH_BENCHMARK
def test_a_column_in_the_millions_does_not_spoil_the_default_run(small, make, kind):
    def acc(data, **fields):
        outcome = small.run(data, strategy="joint", epochs=60, **fields)
        tested = outcome.predictions.query("split == 'test'")
        return ScoreMatrices.of(stage_scores(tested, balanced=False)).final()["ACC"]

    clean = make()
    x = clean.x.copy()
    x[:, 0] = 3e6 + 1e6 * x[:, 0]
    wild = replace(clean, x=x)
    assert acc(wild) > acc(clean) - 0.1 > acc(wild, auto_scale=False) + 0.1


@EACH_BENCHMARK
def test_both_benchmarks_give_the_same_cautions(small, make, kind):
    def notes(data, **fields):
        return " ".join(kind(data).notes(small.settings(**fields).benchmark.fields, "new"))

    data = make()
    x = np.column_stack([data.x[:, :2], data.label, 1e6 * data.x[:, 2]]).astype(np.float32)
    doubtful = replace(data, x=x, classes=["Spam", "spam", *data.classes[2:]], feature_names=())
    for words in ("'Spam' and 'spam'", "label away", "column 3", "standardised: column 4"):
        assert words in notes(doubtful) and words not in notes(data)
    assert "can make training fail: column 4" in notes(doubtful, auto_scale=False)


@pytest.mark.slow
def test_divergence_names_the_size_of_the_features():
    data = small_streams.small_stream()
    fields = {"strategy": "ewc", "auto_scale": False}
    dataset = small_streams.build(replace(data, x=data.x * np.float32(1e30)), **fields)
    with pytest.raises(sweep.DivergedError, match=r"features reach [\d.]+e\+30.*auto_scale"):
        run_sequence(dataset, small_streams.settings(**fields), 0)
