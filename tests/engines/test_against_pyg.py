"""With dropout off, both engines compute what PyG and autograd do."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn import GCNConv

from cgl import gnns
from cgl.api.terms import Lesson, Pull, SoftTargets
from cgl.common.errors import DivergedError
from cgl.engines.compiled import adam
from cgl.engines.compiled.calls import Calls
from cgl.gnns.base import Shape
from cgl.learners.gnn.engines import Engines
from cgl.learners.gnn.learner import epoch_orders
from cgl.learners.gnn.models import build_model, initial_state
from cgl.models.edges import EdgeList
from cgl.models.operations import TorchLayer
from cgl.settings import parse_settings
from tests.engines.reference import AWKWARD, CLASSES, FEATURES, Reference, graphs_from

pytestmark = pytest.mark.slow

GNNS = list(gnns.known())
NEEDS_GPU = pytest.mark.gpu
ON_GPU = [pytest.param(f"{name}:cuda", marks=NEEDS_GPU) for name in ("torch", "graphed")]
ENGINES = ["compiled", "torch", "graphed", *ON_GPU]
TERMS = ["plain", "soft targets", "pull", "both"]
SHAPES = list(AWKWARD.values())


def setup(engine, gnn, graphs, **fields):
    """Our engine and the reference, from weights in which no bias is zero."""
    engine, _, device = engine.partition(":")
    settings = parse_settings({"engine": engine, "gnn": gnn, "dropout": 0, "lr": 1e-3} | fields)
    rng = np.random.default_rng(1)
    state = initial_state(settings, FEATURES, CLASSES, seed=0, example=graphs.example)
    for name, value in state.items():
        if name.endswith(("bias", "running_mean", "running_var", "module.weight")):
            state[name] = value + rng.uniform(-0.2, 0.2, value.shape).astype(np.float32)
    ours = Engines(settings, FEATURES, CLASSES, device or "cpu", example=graphs.example).of(
        [graphs]
    )
    return ours, Reference(settings, graphs, state), state


def lesson_with(term, reference, state):
    rng = np.random.default_rng(2)
    soft = SoftTargets(rng.dirichlet([1, 1], len(reference.graphs)), temperature=3.0, strength=0.7)
    shapes = {name: state[name].shape for name in reference.parameters}
    pull = Pull(
        {name: rng.exponential(0.1, shape) for name, shape in shapes.items()},
        {name: state[name] + rng.normal(0, 0.1, shape) for name, shape in shapes.items()},
    )
    return Lesson(
        soft if term in ("soft targets", "both") else None,
        pull if term in ("pull", "both") else None,
    )


def assert_close(ours, theirs, tolerance=2e-4, floor=None):
    """Each tensor agrees to a share of its largest entry, or to the rounding of the largest."""
    assert ours.keys() == theirs.keys()
    rounding = 1e-6 * max(np.abs(each).max() for each in theirs.values()) + 1e-7
    for name, expected in theirs.items():
        limit = max(tolerance * np.abs(expected).max() + rounding, floor[name] if floor else 0)
        np.testing.assert_allclose(ours[name], expected, rtol=0, atol=limit, err_msg=name)


def compiled_gradients(engine, state, lesson, order):
    """The gradient of one training step with the pull's, read from Adam's first moment."""
    steps = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adam, "Calls", lambda: steps.append(Calls()) or steps[0])
        engine.train(state, lesson, order[None], seed=0)
    mean = steps[0]._arguments[-1][3]
    return engine._layout.unpack(mean / 0.1, engine._layout.parameters)


@pytest.mark.parametrize("scale", [1, 1e6])
@pytest.mark.parametrize("gnn", GNNS)
@pytest.mark.parametrize("engine", ENGINES)
def test_outputs(engine, gnn, scale):
    ours, reference, state = setup(engine, gnn, graphs_from(SHAPES, scale=scale), batch_size=3)
    for row, expected in zip(ours.logits(state), reference.logits(), strict=True):
        assert_close({"logits": row}, {"logits": expected})


@pytest.mark.parametrize("scale", [1, 1e4])
@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("gnn", GNNS)
def test_gradients(gnn, term, scale):
    ours, reference, state = setup("compiled", gnn, graphs_from(SHAPES, scale=scale))
    lesson, order = lesson_with(term, reference, state), np.arange(len(SHAPES))[::-1]
    expected = reference.gradients(reference.loss(order, lesson))
    # Large attention scores cost single precision three digits, in PyG as well.
    tolerance = 2e-4 if scale == 1 else 1e-3
    floor = last_bit_effect(reference, lesson, order, expected) if scale > 1 else None
    assert_close(compiled_gradients(ours, state, lesson, order), expected, tolerance, floor)


def last_bit_effect(reference, lesson, order, exact):
    """How far each exact gradient moves when the weights move by two bits of single precision.

    No single-precision code can promise less. This passes the tolerance for GAT's attention
    vectors alone, where stock PyG in single precision misses it too.
    """
    generator, moved = torch.Generator().manual_seed(0), []
    originals = [each.data for each in reference.parameters.values()]
    for _ in range(4):
        for each, original in zip(reference.parameters.values(), originals, strict=True):
            signs = torch.randint(2, each.shape, generator=generator).double() * 2 - 1
            each.data = original * (1 + signs * 2.0**-22)
        moved.append(reference.gradients(reference.loss(order, lesson)))
    return {name: max(np.abs(m[name] - exact[name]).max() for m in moved) for name in exact}


@st.composite
def shapes(draw):
    count = draw(st.integers(1, 9))
    node = st.integers(0, count - 1)
    return count, sorted(draw(st.sets(st.tuples(node, node))))


@pytest.mark.parametrize("gnn", GNNS)
@given(
    st.lists(shapes(), min_size=3, max_size=6),
    st.integers(1, 40),
    st.integers(1, 5),
    st.integers(1, 4),
)
def test_gradients_on_any_graph_width_heads_and_depth(gnn, some, width, heads, layers):
    sizes = {"width": width, "heads": heads, "layers": layers}
    ours, reference, state = setup("compiled", gnn, graphs_from(some), **sizes)
    order = np.arange(len(some))
    expected = reference.gradients(reference.loss(order, Lesson()))
    assert_close(compiled_gradients(ours, state, Lesson(), order), expected, tolerance=1e-3)


READING_EDGES = [name for name, gnn in gnns.known().items() if gnn.reads_edge_features]


@pytest.mark.parametrize("gnn", READING_EDGES)
@given(
    st.lists(shapes(), min_size=3, max_size=5), st.sampled_from([1, 5, 12, 40]), st.integers(1, 3)
)
def test_gradients_with_any_edge_features(gnn, some, edge_width, layers):
    """With 12, an edge has as many features as the second layer has inputs."""
    graphs = graphs_from(some, edge_width=edge_width)
    ours, reference, state = setup("compiled", gnn, graphs, width=6, heads=2, layers=layers)
    order = np.arange(len(some))
    expected = reference.gradients(reference.loss(order, Lesson()))
    assert_close(compiled_gradients(ours, state, Lesson(), order), expected, tolerance=1e-3)


@pytest.mark.parametrize("gnn", GNNS)
@given(st.lists(shapes(), min_size=3, max_size=6), st.sampled_from([0, 3]), st.integers(0, 99))
def test_features_without_their_zeros_give_the_same_numbers(gnn, some, edge_width, seed):
    """Some nodes have no feature at all. Wide rows would go to BLAS, which rounds otherwise."""
    graphs = graphs_from(some, edge_width=edge_width * (gnn in READING_EDGES))
    graphs = replace(
        graphs, x=graphs.x * (np.random.default_rng(seed).random(graphs.x.shape) < 0.1)
    )
    orders, found = epoch_orders(len(some), 2, 0, 1), []
    for share in (0, 2):  # never sparse, and always
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("cgl.tasks.graph.compiled._SPARSE", share)
            ours, _, state = setup("compiled", gnn, graphs, batch_size=2, dropout=0.3)
            trained = ours.train(state, Lesson(), orders, seed=0)
            topology = ours.importance(trained, "topology", orders[0], 2)
            found.append([trained, topology, ours.logits(trained)])
    np.testing.assert_equal(*found)


@pytest.mark.parametrize("gnn", READING_EDGES)
@pytest.mark.parametrize("engine", ENGINES)
def test_edge_features(engine, gnn):
    graphs = graphs_from(SHAPES * 2, edge_width=3)
    ours, reference, state = setup(engine, gnn, graphs, batch_size=5)
    assert_close({"logits": ours.logits(state)}, {"logits": reference.logits()})
    blank, _, _ = setup(engine, gnn, replace(graphs, edge_x=0 * graphs.edge_x))
    assert np.abs(blank.logits(state) - ours.logits(state)).max() > 1e-3
    order = np.arange(7)
    coefficients = reference.gradients(reference.edge_coefficients(order).norm())
    found = ours.importance(state, "topology", order, len(order))
    assert_close(found, {name: each**2 for name, each in coefficients.items()}, tolerance=1e-3)
    lesson = lesson_with("both", reference, state)
    assert_same_steps(ours, reference, state, lesson, epoch_orders(14, 3, 0, 1))


@pytest.mark.parametrize(("layers", "width"), [(1, 20), (3, 128)])
@pytest.mark.parametrize("gnn", GNNS)
@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_other_depths_on_batches_of_several_pieces(engine, gnn, layers, width):
    """The hub comes twelve times in one batch, which no choice of distinct samples would give."""
    sizes = {"layers": layers, "width": width, "heads": 2}
    ours, reference, state = setup(engine, gnn, graphs_from(SHAPES), **sizes)
    assert_close({"logits": ours.logits(state)}, {"logits": reference.logits()})
    order = np.append(np.arange(7), [5] * 11)
    coefficients = reference.gradients(reference.edge_coefficients(order).norm())
    found = ours.importance(state, "topology", order, len(order))
    assert_close(found, {name: each**2 for name, each in coefficients.items()}, tolerance=1e-3)
    assert_same_steps(ours, reference, state, lesson_with("both", reference, state), order[None])


def assert_same_steps(ours, reference, state, lesson, orders):
    """The weights move as the reference's do, and end at the same predictions.

    Adam divides by the gradient's size, so a gradient that is zero but for rounding moves its
    weight at random. Moves are therefore compared in the mean, over all weights.
    """
    trained, expected = ours.train(state, lesson, orders, seed=0), reference.train(lesson, orders)
    # In GIN these biases cancel in the normalisation: only rounding gives them a gradient.
    names = [name for name in reference.parameters if not name.endswith("nn.0.bias")]
    moves = np.concatenate([(expected[name] - state[name]).ravel() for name in names])
    errors = np.concatenate([(trained[name] - expected[name]).ravel() for name in names])
    assert np.abs(moves).mean() > 1e-4
    assert np.abs(errors).mean() < 2e-3 * np.abs(moves).mean()
    statistics = [name for name in state if name.endswith(("running_var", "tracked"))]
    for name in statistics:
        np.testing.assert_allclose(trained[name], expected[name], rtol=1e-3)
    return trained


# In gcn_residual, BatchNorm cancels some weights of any ReLU that is always on. Only a pull gives
# those a gradient above rounding, and the L1 norm of the gradient has a kink there.
SMOOTH = [gnn for gnn in GNNS if gnn != "gcn_residual"]


@pytest.mark.parametrize(("gnn", "term"), [*product(SMOOTH, TERMS), ("gcn_residual", "both")])
@pytest.mark.parametrize("engine", ENGINES)
def test_adam_steps(engine, gnn, term):
    ours, reference, state = setup(engine, gnn, graphs_from(SHAPES * 2), batch_size=5)
    lesson = lesson_with(term, reference, state)
    trained = assert_same_steps(ours, reference, state, lesson, epoch_orders(14, 3, 0, 1))
    if engine == "compiled":
        assert_close({"logits": ours.logits(trained)}, {"logits": reference.logits()}, 1e-3)


@pytest.mark.parametrize("gnn", GNNS)
@pytest.mark.parametrize("engine", ENGINES)
def test_adam_steps_on_large_amounts(engine, gnn):
    ours, reference, state = setup(engine, gnn, graphs_from(SHAPES, scale=1e3), batch_size=7)
    lesson = lesson_with("both", reference, state)
    assert_same_steps(ours, reference, state, lesson, epoch_orders(7, 4, 0, 1))


@pytest.mark.parametrize("shape", AWKWARD)
@pytest.mark.parametrize("gnn", GNNS)
@pytest.mark.parametrize("engine", ENGINES)
def test_batches_of_one_graph(engine, gnn, shape):
    ours, reference, state = setup(engine, gnn, graphs_from([AWKWARD[shape]] * 2), batch_size=1)
    lesson = lesson_with("pull", reference, state)  # gives every weight a gradient above rounding
    assert_same_steps(ours, reference, state, lesson, epoch_orders(2, 2, 0, 1))


@pytest.mark.parametrize("gnn", SMOOTH)
def test_penalty_on_the_gradient(gnn):
    ours, reference, state = setup("torch", gnn, graphs_from(SHAPES))
    lesson = replace(lesson_with("pull", reference, state), gradient_l1=0.05)
    assert_same_steps(ours, reference, state, lesson, epoch_orders(7, 3, 0, 1))


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("of", ["loss", "topology"])
@pytest.mark.parametrize("gnn", GNNS)
@pytest.mark.parametrize("engine", ENGINES)
def test_importances(engine, gnn, of, size):
    ours, reference, state = setup(engine, gnn, graphs_from(SHAPES))
    order = epoch_orders(len(SHAPES), 1, 0, 1)[0]
    reference.model.eval()
    found = []
    for start in range(0, len(order), size):
        chosen = order[start : start + size]
        coefficients = reference.edge_coefficients(chosen)
        value = reference.loss(chosen, Lesson()) if of == "loss" else coefficients.norm()
        found.append(reference.gradients(value))
    expected = {name: np.mean([each[name] ** 2 for each in found], 0) for name in found[0]}
    assert max(each.max() for each in expected.values()) > 1e-4
    assert_close(ours.importance(state, of, order, size), expected, tolerance=1e-3)


@pytest.mark.parametrize("gnn", GNNS)
@pytest.mark.parametrize("engine", ENGINES)
def test_a_loss_that_is_not_finite_stops_training(engine, gnn):
    graphs = graphs_from(SHAPES)
    graphs.x[5, 6] = np.inf
    ours, _, state = setup(engine, gnn, graphs)
    with pytest.raises(DivergedError, match="epoch 1"):
        ours.train(state, Lesson(), epoch_orders(7, 2, 0, 1), seed=0)


@pytest.mark.parametrize(
    ("gnn", "count"), [("gcn", 1410), ("gat", 11_170), ("gatv2", 21_698), ("gin", 7874)]
)
def test_models_have_the_papers_layers(gnn, count):
    """The counts are worked out from the layer sizes in docs/benchmark.md."""
    model = build_model(parse_settings({"gnn": gnn}), FEATURES, CLASSES)
    assert sum(each.numel() for each in model.parameters()) == count


@pytest.mark.long
def test_kernels_hold_on_a_cpu_with_narrow_vectors():
    tests = (
        f"{__file__}::test_gradients[gcn-both-1]",
        Path(__file__).with_name("test_compiled_nodes.py"),
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n0", *tests], env=environment, check=True
    )


@pytest.mark.parametrize("gnn", gnns.known().values(), ids=gnns.known())
@given(shapes(), st.integers(1, 12), st.integers(1, 3))
def test_each_convolution_equals_its_stock_module(gnn, shape, width, heads):
    torch.manual_seed(0)
    stock = gnn.module(Shape(FEATURES, 5, width, heads), torch.nn.LayerNorm).double()
    graphs, results = graphs_from([shape]), []
    x, edges = torch.tensor(graphs.x).double().requires_grad_(), torch.tensor(graphs.edges)
    for out in (stock(x, edges), gnn.convolve(TorchLayer(gnn, stock, EdgeList(x, edges)), x)):
        results.append([out, *torch.autograd.grad(out.sin().sum(), [x, *stock.parameters()])])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("change", ["replaced", "hooked"])
def test_a_layer_that_a_strategy_has_changed_is_called(change):
    ours, reference, state = setup("torch", "gcn", graphs_from(SHAPES))
    with ours._models.editing(state, seed=0) as model:
        for each in (model, reference.model):
            if change == "hooked":
                each.conv1.lin.register_forward_hook(lambda module, inputs, out: out * 3)
            else:
                conv = GCNConv(FEATURES, 32, normalize=False).to(each.conv1.bias.dtype)
                conv.load_state_dict(each.conv1.state_dict())
                each.conv1 = conv
    assert_close({"logits": ours.logits(state)}, {"logits": reference.logits()})
