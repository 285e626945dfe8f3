"""Every engine follows the documented loss for any legal terms, and illegal ones are refused."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, log_softmax

from cgl.api.terms import Lesson, LogitTargets, Pull, SoftTargets
from cgl.learners.gnn.engines import Engines
from cgl.learners.gnn.learner import epoch_orders
from cgl.learners.gnn.models import build_model
from cgl.models import state_of
from cgl.tasks.node.samples import NodeSamples
from tests import small_streams as small
from tests.engines.reference import graphs_from, logit_loss
from tests.engines.test_against_pyg import (
    ENGINES,
    GNNS,
    SHAPES,
    assert_close,
    assert_same_steps,
    compiled_gradients,
    lesson_with,
    setup,
)

pytestmark = pytest.mark.slow

seeds = st.integers(0, 2**32)


def any_weights(rng, count):
    """Some are zero, and some negative, as for unlearning."""
    return (rng.uniform(-1, 3, count) * (rng.random(count) < 0.7)).astype(np.float32)


def any_lesson(rng, state, samples, classes):
    """Rows of any sum, zero among them. The pull names some entries, statistics included."""
    rows = rng.exponential(size=(samples, classes)) * rng.choice([0, 0.1, 1, 3], (samples, 1))
    names = [name for name in state if rng.random() < 0.6]
    pull = Pull(
        {name: rng.uniform(-0.1, 0.5, state[name].shape) for name in names},
        {name: state[name] + rng.normal(0, 0.3, state[name].shape) for name in names},
    )
    soft = SoftTargets(rows, rng.uniform(0.3, 5), rng.choice([0, 0.5, 4]))
    logits = np.where(rng.random(rows.shape) < 0.3, -np.inf, rng.normal(size=rows.shape))
    stored = LogitTargets(logits, any_weights(rng, samples))
    return Lesson(soft, pull, logit_targets=stored).checked(state, samples, classes)


def torch_gradients(engine, state, lesson, order):
    """The gradient of the one step that an epoch of one batch takes."""
    engine.train(state, lesson, order[None], seed=0)
    with engine._models.loaded(state) as model:  # the module that has just trained
        return {name: each.grad.cpu().numpy() for name, each in model.named_parameters()}


@pytest.mark.parametrize("gnn", GNNS)
@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=8)
@given(seeds)
def test_the_gradient_is_that_of_the_documented_loss(engine, gnn, seed):
    rng, graphs = np.random.default_rng(seed), graphs_from(SHAPES)
    graphs = replace(graphs, weight=any_weights(rng, len(graphs)))
    ours, reference, state = setup(engine, gnn, graphs, width=8, heads=2)
    lesson, order = any_lesson(rng, state, len(graphs), 2), rng.permutation(len(graphs))
    gradients = compiled_gradients if engine == "compiled" else torch_gradients
    expected = reference.gradients(reference.loss(order, lesson))
    assert_close(gradients(ours, state, lesson, order), expected, tolerance=1e-3)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pull_on_the_whole_state_leaves_the_running_statistics_alone(engine):
    ours, reference, state = setup(engine, "gin", graphs_from(SHAPES), batch_size=4)
    pull = Pull(
        {n: np.ones(v.shape) for n, v in state.items()}, {n: v + 1 for n, v in state.items()}
    )
    trained = assert_same_steps(ours, reference, state, Lesson(pull=pull), epoch_orders(7, 5, 0, 1))
    assert trained["conv1.eps"] == 0


@given(seeds)
def test_on_nodes_the_gradient_is_that_of_the_documented_loss(seed):
    """Class 2 is new in this stage, so it joins the softmax only if some row gives it mass."""
    rng, step = np.random.default_rng(seed), small.build().steps[2]
    chosen = small.settings(dropout=0, engine="torch")
    torch.manual_seed(0)
    model = build_model(chosen, 12, 3)
    model.classify.weight.data.normal_(0, 0.3)
    model.classify.meet(torch.arange(2))
    state, nodes = state_of(model), step.trainable()
    samples = NodeSamples.of(step, nodes, any_weights(rng, len(nodes)))
    lesson = any_lesson(rng, state, len(nodes), 3)
    soft, pull, columns = lesson.soft_targets, lesson.pull, rng.choice([2, 3])
    soft.probabilities[:, columns:] = 0
    engine = Engines(chosen, 12, 3).of([samples])
    found = torch_gradients(engine, state, lesson, np.arange(len(nodes)))

    model.classify.meet(torch.arange(3))
    links = step.graph.adjacency.tocoo()
    edges = torch.tensor(np.stack([links.row, links.col])[:, links.row != links.col]).long()
    z = model(torch.tensor(step.graph.x[: len(step.label)]), edges)[nodes]
    each = cross_entropy(z, torch.tensor(samples.y).long(), reduction="none")
    terms = torch.tensor(soft.probabilities[:, :columns]) * log_softmax(
        z[:, :columns] / soft.temperature, 1
    )
    loss = (each * torch.tensor(samples.weight)).mean() - soft.strength * terms.sum(1).mean()
    loss = loss + logit_loss(z, lesson.logit_targets, np.arange(len(z)))
    for name, value in model.named_parameters():
        if name in pull.stiffness:
            stiffness, anchor = torch.tensor(pull.stiffness[name]), torch.tensor(pull.anchor[name])
            loss = loss + (stiffness * (value - anchor) ** 2).sum()
    loss.backward()
    assert_close(found, {name: p.grad.numpy() for name, p in model.named_parameters()})


@given(seeds)
def test_a_sum_of_pulls_has_the_gradient_of_both(seed):
    rng, state = np.random.default_rng(seed), {name: np.zeros(3) for name in "abcd"}
    one, other = (any_lesson(rng, state, 1, 2).pull for _ in range(2))

    def slope(pull, name):
        return pull.stiffness[name] * (0.7 - pull.anchor[name]) if name in pull.stiffness else 0

    for name in state:
        np.testing.assert_allclose(slope(one + other, name), slope(one, name) + slope(other, name))


ROWS, STATE = np.full((3, 2), 0.5), {"w": np.zeros(2)}


@pytest.mark.parametrize(
    ("lesson", "message"),
    [
        (Lesson(SoftTargets(ROWS[:2], 1, 1)), "for 3 samples and 2 classes"),
        (Lesson(SoftTargets(ROWS - 1, 1, 1)), "are these logits"),
        (Lesson(SoftTargets(ROWS * np.nan, 1, 1)), "row 0 of the soft targets holds nan"),
        (Lesson(SoftTargets(ROWS, 0, 1)), "temperature > 0"),
        (Lesson(SoftTargets(ROWS, 1, -1)), "strength ≥ 0"),
        (Lesson(Pull(STATE, STATE)), "write Lesson"),
        (Lesson(pull=Pull({"v": np.ones(2)}, STATE)), "which the model does not have"),
        (Lesson(pull=Pull(STATE, {})), "which its anchor does not have"),
        (Lesson(pull=Pull({"w": np.ones(1)}, STATE)), "that weight's shape"),
        (Lesson(pull=Pull({"w": np.full(2, 1e39)}, STATE)), "not finite"),
        (Lesson(gradient_l1=-1), "not negative"),
        (Lesson(logit_targets=LogitTargets(ROWS[:2])), "for 3 samples and 2 classes"),
        (Lesson(logit_targets=LogitTargets(ROWS * np.inf)), "is not finite"),
        (Lesson(frozen={"v": True}), "no weight v of that shape"),
    ],
)
def test_illegal_terms_are_refused(lesson, message):
    with pytest.raises(ValueError, match=message):
        lesson.checked(STATE, 3, 2)


@pytest.mark.parametrize(
    "remedy", [{"clip_norm": 0.05}, {"weight_decay": 0.1}, {"clip_norm": 0.05, "weight_decay": 0.1}]
)
@pytest.mark.parametrize("gnn", ["gat", "gin"])
@pytest.mark.parametrize("engine", ENGINES)
def test_clipping_and_weight_decay_are_those_of_torch(engine, gnn, remedy):
    graphs, orders = graphs_from(SHAPES * 2), epoch_orders(14, 3, 0, 1)
    ours, reference, state = setup(engine, gnn, graphs, batch_size=5, **remedy)
    lesson = lesson_with("pull", reference, state)
    trained = assert_same_steps(ours, reference, state, lesson, orders)
    plain = setup(engine, gnn, graphs, batch_size=5)[0].train(state, lesson, orders, seed=0)
    assert np.abs(trained["classify.weight"] - plain["classify.weight"]).max() > 1e-4


@pytest.mark.parametrize("remedy", [{}, {"clip_norm": 0.05, "weight_decay": 0.1}])
@pytest.mark.parametrize("engine", ENGINES)
def test_frozen_weights_stay_and_the_others_move_as_in_torch(engine, remedy):
    ours, reference, state = setup(engine, "gcn", graphs_from(SHAPES), **remedy)
    half = np.random.default_rng(0).random(state["classify.weight"].shape) < 0.5
    lesson = Lesson(frozen={"conv1.lin.weight": True, "classify.weight": half}).checked(state, 7, 2)
    trained = assert_same_steps(ours, reference, state, lesson, epoch_orders(7, 4, 0, 1))
    assert np.array_equal(trained["conv1.lin.weight"], state["conv1.lin.weight"])
    assert np.array_equal(trained["classify.weight"][half], state["classify.weight"][half])
