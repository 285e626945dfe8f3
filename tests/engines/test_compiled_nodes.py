"""The compiled node engine computes what the torch one does, for any model, samples and lesson."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

from cgl import gnns
from cgl.api.terms import Lesson
from cgl.common.errors import DivergedError
from cgl.engines.compiled import activation, linear, row_kernels
from cgl.engines.compiled.program import Rows
from cgl.graphs.node_graph import NodeGraph
from cgl.learners.gnn.engines import Engines
from cgl.tasks.node import compiled as node_engine
from cgl.tasks.node.compiled import CompiledNodeEngine
from cgl.tasks.node.samples import NodeSamples
from tests import small_streams as small
from tests.engines.test_against_pyg import assert_close, compiled_gradients
from tests.engines.test_any_lesson import any_lesson, any_weights, torch_gradients

pytestmark = pytest.mark.slow

GNNS = list(gnns.taking("node"))

FEATURES, CLASSES, KNOWN = 7, 4, "classify.known"
seeds = st.integers(0, 2**32)


def any_part(rng):
    """A graph with lone nodes and empty feature rows. A node can be sampled twice."""
    size = rng.integers(1, 30)
    x = (rng.normal(size=(size, FEATURES)) * (rng.random((size, FEATURES)) < 0.3)).astype("f4")
    pairs = rng.integers(size, size=(2, rng.integers(0, 50)))
    graph = NodeGraph.of(sparse.csr_array(x) if rng.random() < 0.5 else x, pairs)
    nodes = rng.integers(size, size=rng.integers(2, 9))
    y = rng.integers(CLASSES, size=len(nodes))
    return NodeSamples(graph, nodes, y, any_weights(rng, len(nodes)))


def any_case(rng, gnn, **fields):
    """Both engines on the same samples, and weights that are far from their initial zeros."""
    drawn = {"layers": rng.integers(1, 4), "width": rng.choice([5, 32, 40]), "heads": 2}
    drawn = {name: int(value) for name, value in drawn.items()} | {"headless": rng.random() < 0.4}
    chosen = small.settings(**{"gnn": gnn, "strategy": "ewc", "dropout": 0} | drawn | fields)
    parts, width = [any_part(rng) for _ in range(rng.integers(1, 4))], int(rng.choice([0, 3]))
    extra = rng.normal(size=(sum(map(len, parts)), width)).astype("f4") if width else None
    tasks = np.array([0, 0, 1, 1]) if rng.random() < 0.4 else None
    made = [
        Engines(chosen.changed(engine=name), FEATURES, CLASSES, "cpu", width, tasks)
        for name in ("compiled", "torch")
    ]
    state = {
        name: each + rng.normal(0, 0.2, each.shape).astype("f4") * (not name.endswith("eps"))
        for name, each in made[0].initial_state(0).items()
    } | {KNOWN: np.ones(CLASSES, bool)}
    ours, theirs = (each.of(parts, extra) for each in made)
    assert isinstance(ours, CompiledNodeEngine)
    return ours, theirs, state


@pytest.mark.parametrize("gnn", GNNS)
@settings(max_examples=15)
@given(seeds)
def test_logits_gradients_and_importances_are_those_of_autograd(gnn, seed):
    rng = np.random.default_rng(seed)
    ours, theirs, state = any_case(rng, gnn)
    assert_close({"z": ours.logits(state)}, {"z": theirs.logits(state)})
    order = rng.integers(len(ours), size=len(ours) + 1)  # some twice, and some not at all
    lesson = any_lesson(rng, state, len(ours), CLASSES)
    expected = torch_gradients(theirs, state, lesson, order)
    assert_close(compiled_gradients(ours, state, lesson, order), expected, tolerance=1e-3)
    assert ours.losses == pytest.approx(theirs.losses, rel=1e-4, abs=1e-6)
    state[KNOWN][rng.integers(CLASSES)] = False
    for of in ("loss", "output", "topology"):
        for size in (1, len(order)):
            found, expected = (each.importance(state, of, order, size) for each in (ours, theirs))
            roots = ({name: np.sqrt(v) for name, v in each.items()} for each in (found, expected))
            assert_close(
                *roots, 1e-3, floor=dict.fromkeys(found, 2e-6)
            )  # some are 0 but for rounding


@pytest.mark.parametrize("gnn", GNNS)
@settings(max_examples=5)
@given(seeds)
def test_sampled_batches_are_those_of_torch(gnn, seed):
    """Both engines draw the same neighbours. With single nodes they draw in another order."""
    rng = np.random.default_rng(seed)
    sampling = {"sample_above": 1, "batch_nodes": 4, "fanout": 2, "outer_fanout": 1}
    ours, theirs, state = any_case(rng, gnn, lr=1e-6, **sampling)
    assume(ours.batch_size)
    order, lesson = rng.permutation(len(ours)), any_lesson(rng, state, len(ours), CLASSES)
    expected = torch_gradients(theirs, state, lesson, order[:4])
    assert_close(compiled_gradients(ours, state, lesson, order[:4]), expected, tolerance=1e-3)
    for each in (ours, theirs):
        each.train(state, Lesson(), np.stack([order, order[::-1]]), seed=3)
    assert ours.losses == pytest.approx(theirs.losses, rel=1e-3, abs=1e-5)
    found, expected = (each.importance(state, "loss", order, 2) for each in (ours, theirs))
    assert_close(found, expected, tolerance=2e-3)


@pytest.mark.parametrize("gnn", GNNS)
def test_the_paths_for_large_models_and_graphs_give_the_same(gnn, monkeypatch):
    def results():
        rng = np.random.default_rng(3)
        ours, _, state = any_case(rng, gnn, layers=2)
        order = np.arange(len(ours))
        gradients = compiled_gradients(ours, state, Lesson(), order)
        return gradients, ours.importance(state, "loss", order, 1)

    usual = results()
    monkeypatch.setattr(linear, "_WIDE", 0)
    monkeypatch.setattr(node_engine, "_EDGES_AT_ONCE", 1)
    for found, expected in zip(results(), usual, strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize("clip_norm", [0, 0.05])
@pytest.mark.parametrize("freezes", [False, True])
@settings(max_examples=5)
@given(seeds)
def test_adam_steps_are_those_of_torch(clip_norm, freezes, seed):
    """The decay keeps every gradient clear of zero, where Adam would amplify its rounding."""
    rng = np.random.default_rng(seed)
    ours, theirs, state = any_case(rng, "gcn", clip_norm=clip_norm, weight_decay=0.1, lr=0.01)
    state[KNOWN][:] = False
    frozen = {"conv1.bias": True, "conv1.lin.weight": state["conv1.lin.weight"] > 0}
    lesson = Lesson(pull=any_lesson(rng, state, 1, 2).pull, frozen=frozen if freezes else {})
    lesson, orders = lesson.checked(state, len(ours), CLASSES), rng.integers(2, size=(4, 3))
    found, expected = (each.train(state, lesson, orders, seed=0) for each in (ours, theirs))
    assert list(found) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=2e-4, strict=True)


def test_a_term_that_needs_autograd_is_handed_to_torch():
    ours, theirs, state = any_case(np.random.default_rng(0), "gcn")
    arguments = state, Lesson(gradient_l1=1.0), np.arange(len(ours))[None], 0
    np.testing.assert_equal(ours.train(*arguments), theirs.train(*arguments))
    assert ours.losses == theirs.losses


@pytest.mark.parametrize("gnn", GNNS)
def test_under_dropout_the_gradient_is_the_slope_of_the_masked_loss(gnn):
    rng = np.random.default_rng(1)
    ours, _, state = any_case(rng, gnn, dropout=0.4, layers=2, width=40)
    order, step = np.arange(len(ours)), 1e-3
    slopes = compiled_gradients(ours, state, Lesson(), order)
    length = np.sqrt(sum(np.square(each).sum() for each in slopes.values()))

    def loss(distance, seed=0):
        moved = state | {name: state[name] + distance * g / length for name, g in slopes.items()}
        ours.train(moved, Lesson(), order[None], seed)
        return ours.losses[1]

    assert (loss(step) - loss(-step)) / (2 * step) == pytest.approx(length, rel=0.02)
    assert loss(0) == loss(0) != loss(0, seed=1)


def test_dropout_has_its_rate_and_ignores_the_padding():
    def mask(run):
        z, random = np.ones((4000, 2 * run), np.float32), np.array([7], np.uint64)
        mask = activation.mask_for(Rows(z, np.array([0, len(z)]), 2, 20), 0.3)
        activation.draw(z, mask, random)
        activation.relu(z, mask)
        return z.reshape(-1, 2, run)[:, :, :20]

    np.testing.assert_array_equal(mask(32), mask(64))
    np.testing.assert_allclose(np.unique(mask(32)), [0, 1 / 0.7], rtol=1e-6)
    assert stats.binomtest((mask(32) == 0).sum(), 4000 * 40, 0.3).pvalue > 1e-3


def test_what_the_kernels_cannot_read_is_refused():
    ours, _, state = any_case(np.random.default_rng(0), "gcn")
    with pytest.raises(ValueError, match="no state_dict that this trial's model has had"):
        ours.logits(state | {"conv1.bias": state["conv1.bias"][:1]})
    with pytest.raises(DivergedError, match="in epoch 1"):
        broken = state | {"conv1.bias": state["conv1.bias"] * np.nan}
        ours.train(broken, Lesson(), np.arange(len(ours))[None], seed=0)
    part = any_part(np.random.default_rng(0))
    engines = Engines(small.settings(strategy="ewc", engine="compiled"), FEATURES, CLASSES)
    with pytest.raises(ValueError, match="row cannot be negative"):
        engines.of([replace(part, nodes=part.nodes - 99)]).logits(engines.initial_state(0))
    with pytest.raises(ValueError, match="needs samples that have a label"):
        unlabelled = engines.of([replace(part, y=np.full(len(part), -1))])
        unlabelled.importance(engines.initial_state(0), "loss", np.arange(2), 1)


def test_a_kernel_refuses_an_array_that_it_would_misread():
    out = np.zeros((4, 32), np.float32)
    for wrong in (np.zeros((1, 32)), np.zeros(32, np.float32), out.T):
        with pytest.raises(TypeError, match="needs a contiguous"):
            row_kernels.fill(wrong, out)


@pytest.mark.parametrize(
    "strategy", ["twp_formula", "lwf", "derpp_stage_end", "ssm_per_sample", "continualgnn", "ccc"]
)
def test_a_whole_sequence_gives_the_scores_of_the_torch_engine(strategy):
    ours, theirs = (
        small.run(strategy=strategy, dropout=0, engine=name).predictions["score"]
        for name in ("compiled", "torch")
    )
    np.testing.assert_allclose(ours, theirs, atol=2e-3)
