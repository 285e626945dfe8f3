"""Projections, growing weights, frozen columns, kept moments and grown models, on each engine."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from cgl.api.samples import samples_of
from cgl.api.terms import Lesson, Projection
from cgl.engines.compiled import projecting, sparse_features
from cgl.engines.compiled.program import Program, Rows, Weights
from cgl.engines.compiled.simd import LANES
from cgl.engines.cores import on_cores
from cgl.engines.interface import Hooks
from cgl.engines.pytorch import TorchEngine
from cgl.settings.registry import register
from cgl.strategies import known
from cgl.tasks.node.samples import NodeSamples
from cgl.training.loop import StageSequence
from tests import small_streams as small
from tests.benchmarks.classes import graphs
from tests.engines.reference import graphs_from
from tests.engines.test_against_pyg import ENGINES, SHAPES, setup
from tests.engines.test_compiled_nodes import CLASSES, any_case, any_part

pytestmark = pytest.mark.slow

seeds = st.integers(0, 2**32)
#: The decay keeps every gradient clear of zero, where Adam would amplify its rounding.
STEADY = {"dropout": 0, "weight_decay": 0.01}


def assert_same_weights(found, expected, atol=3e-4):
    assert list(found) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=atol, err_msg=name)


def on_both_engines(monkeypatch, run, **fields):
    """The weights of a sequence, of which the compiled one may leave no training to torch."""
    expected = run(engine="torch", **fields).state
    monkeypatch.setattr(TorchEngine, "train", None)
    return run(engine="compiled", **fields).state, expected


@given(seeds, st.integers(1, 5), st.integers(0, 5), st.booleans(), st.sampled_from([0, 999]))
def test_sparse_features_give_the_dense_products(seed, vectors, frozen, onto, many):
    rng, frozen = np.random.default_rng(seed), min(frozen, vectors) * LANES
    rows, features = rng.integers(1, 20, 2)
    x = sparse.random_array((rows, features), density=0.3, rng=rng, dtype="f4").tocsr()
    weight, g, out = (rng.random((n, vectors * LANES), "f4") for n in (features, rows, rows))
    start = out if onto else g[:1]
    expected, slopes = start + x @ weight, np.zeros_like(weight)
    program = Program(Weights(None, weight), repeats=True)
    with pytest.MonkeyPatch.context() as patch, on_cores(2):
        patch.setattr(sparse_features, "_MANY", many)
        sparse_features.forward(program, x, weight, frozen, start, out)
        sparse_features.backward(program, x, Rows(g, np.array([0, rows])), frozen, slopes)
        program.calls.run()
    np.testing.assert_allclose(out, expected, rtol=1e-5)
    np.testing.assert_allclose(slopes[:, frozen:], (x.T @ g)[:, frozen:], rtol=1e-5)


@pytest.mark.parametrize("gnn", ["gcn", "sage", "gat"])
@settings(max_examples=6)
@given(seeds)
def test_frozen_columns_give_the_steps_of_torch(gnn, seed):
    rng = np.random.default_rng(seed)
    clip = {"clip_norm": float(rng.choice([0, 0.05])), "weight_decay": 0.1, "lr": 0.01}
    ours, theirs, state = any_case(rng, gnn, width=70, layers=2, **clip)
    frozen = {n: rng.random(v.shape) < 0.2 for n, v in state.items() if n.startswith("conv")}
    for mask in frozen.values():
        mask[: rng.choice([16, 40, 70, 100])] = True
    lesson = Lesson(frozen=frozen).checked(state, len(ours), CLASSES)
    orders = np.tile(np.arange(len(ours)), (3, 1))
    assert_same_weights(*(each.train(state, lesson, orders, seed=0) for each in (ours, theirs)))


@pytest.mark.parametrize("engine", ENGINES)
def test_growing_weights_are_those_of_the_formula(engine):
    """One Adam on subgraphs, whose weights the reference is given anew for each epoch."""
    made, rates = graphs_from(SHAPES), np.array([0, 0, 1, 1, 0, 3, 0.5])
    ours, reference, state = setup(engine, "gcn", made, batch_size=4)
    first, order = made.weight.copy(), np.arange(7)
    lesson = Lesson(weight_growth=rates).checked(state, 7, 2)
    found = [ours.train(state, lesson, np.tile(order, (4, 1)), seed=0) for _ in range(2)]

    def orders():
        for e in range(4):
            made.weight[:] = first * (1 + e * rates) / (1 + e * np.mean(first * rates))
            yield order

    assert_same_weights(found[0], reference.train(Lesson(), orders()), 1e-4)
    np.testing.assert_equal(*found)


@pytest.mark.parametrize(
    ("run", "fields"),
    [
        (graphs.run, {"strategy": "gem", "headless": True}),
        (graphs.run, {"strategy": "gem", "headless": True, "scenario": "task", "gnn": "gat"}),
        (graphs.run, {"strategy": "gem_all_classes", "headless": True, "clip_norm": 0.1}),
        (small.run, {"strategy": "gem", "gnn": "gin"}),
        (small.run, {"strategy": "gem", "sample_above": 1, "batch_nodes": 9, "fanout": 2}),
    ],
)
def test_gem_projects_as_on_torch(monkeypatch, run, fields):
    turns, real = [], projecting.multipliers
    monkeypatch.setattr(projecting, "multipliers", lambda *a: turns.append(real(*a)) or turns[-1])
    assert_same_weights(*on_both_engines(monkeypatch, run, memory_budget=4, **STEADY, **fields))
    assert any(v is not None for v in turns)


@pytest.mark.parametrize(
    "fields",
    [
        {"strategy": "ssm", "memory_budget": 4},
        {"strategy": "pignn", "width": 30, "pignn_width": 20},
        {"strategy": "pignn", "gnn": "sage"},
        {"strategy": "ewc", "keep_optimiser": True},
    ],
)
def test_a_whole_sequence_runs_compiled_and_ends_as_on_torch(monkeypatch, fields):
    assert_same_weights(*on_both_engines(monkeypatch, small.run, **STEADY, **fields))


def test_a_model_that_outgrows_the_kernels_goes_on_in_torch(monkeypatch):
    monkeypatch.setattr("cgl.strategies.pignn._WIDEST", 20)
    found, expected = (
        small.run(strategy="pignn", engine=each, **STEADY) for each in ("compiled", "torch")
    )
    assert found.state["conv1.bias"].shape == (20,) and "columns.0.conv1.bias" in found.state
    assert_same_weights(found.state, expected.state)
    assert found.parameters == expected.parameters


def test_weights_from_before_a_growth_can_still_be_scored(monkeypatch):
    sequence = StageSequence(small.build(), small.settings(strategy="pignn"), 0)
    first, nodes = next(sequence).state, NodeSamples.of(sequence._step, sequence._step.trainable())
    expected = sequence.logits(nodes)
    next(sequence)
    with sequence._modes("scoring"):
        np.testing.assert_allclose(samples_of(nodes).logits(first), expected, atol=1e-5)


def test_a_subclass_does_not_inherit_the_promise_to_resize_alone():
    mine = type("Mine", (known()["pignn"],), {"name": "mine"})
    assert not register("strategy", mine, "abc").resizes
    assert small.settings(strategy="pignn").settled().engine == "compiled"
    assert small.settings(strategy="pignn", gnn="gat").settled().engine == "torch"


def test_moments_pass_between_the_engines_and_frozen_weights_fall_behind():
    ours, theirs, start = any_case(np.random.default_rng(0), "gcn", weight_decay=0.1, lr=0.01)
    frozen = Lesson(frozen={"conv1.bias": True}).checked(start, len(ours), CLASSES)
    orders, found = np.tile(np.arange(len(ours)), (3, 1)), []
    for engines in ([ours, theirs, ours, ours, ours], [theirs] * 5):
        state, hooks = start, Hooks(kept_optimiser={})
        for engine, lesson in zip(engines, [Lesson()] * 3 + [frozen, Lesson()], strict=True):
            state = engine.train(state, lesson, orders, 0, None, hooks)
        found.append(state)
        assert hooks.kept_optimiser["conv1.bias"]["step"] == 12
    assert_same_weights(*found)


MEMORY = samples_of(any_part(np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("lesson", "message"),
    [
        (Lesson(projection=[MEMORY]), "write Lesson"),
        (Lesson(projection=Projection([MEMORY], -1)), "margin ≥ 0"),
        (Lesson(projection=Projection([MEMORY[:0]])), "memory 0 of the projection needs samples"),
        (Lesson(projection=Projection([MEMORY], 0, [[]])), "the label of each among its classes"),
        (Lesson(projection=Projection([MEMORY], 0, [range(9)])), "between 0 and 3"),
        (Lesson(projection=Projection([MEMORY], 0, [None] * 2)), "for each of its memories"),
        (Lesson(projection=Projection([MEMORY.weighted(np.inf)])), "is not finite"),
        (Lesson(weight_growth=np.ones(2)), "for each of 3 samples"),
        (Lesson(weight_growth=-np.ones(3)), "rate ≥ 0"),
    ],
)
def test_illegal_terms_are_refused(lesson, message):
    with pytest.raises(ValueError, match=message):
        lesson.checked({}, 3, CLASSES)
