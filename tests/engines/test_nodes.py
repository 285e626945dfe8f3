"""The engine computes part of the graph; stock PyG modules compute all of it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.nn.functional import cross_entropy
from torch_geometric.nn import GCN

from cgl import gnns
from cgl.api.terms import Lesson
from cgl.learners.gnn.engines import Engines
from cgl.learners.gnn.models import build_model
from cgl.models import state_of
from cgl.tasks.node.samples import NodeSamples
from tests.small_streams import build, run, settings, small_stream


@pytest.fixture(params=gnns.taking("node"))
def gnn(request):
    return request.param


@pytest.fixture(params=["torch", pytest.param("compiled", marks=pytest.mark.slow)])
def engine_name(request):
    return request.param


@pytest.fixture(params=[("dense", 2), ("sparse", 2), ("dense", 1), ("sparse", 3)], ids=str)
def case(request, gnn, engine_name):
    kind, layers = request.param
    data = small_stream()
    x = data.x * (data.x > 0.5)
    step = build(replace(data, x=x if kind == "dense" else csr_array(x))).steps[2]
    chosen = settings(
        gnn=gnn, layers=layers, strategy="ewc", dropout=0, lr=0.01, engine=engine_name
    )
    torch.manual_seed(0)
    model = build_model(chosen, 12, 3, extra=8)
    model.classify.weight.data.normal_(0, 0.3)
    model.classify.meet(torch.arange(3))
    nodes = step.trainable(step.changed)[::-2].copy()
    extra = torch.randn(len(step.label), 8)
    links = step.graph.adjacency.tocoo()
    edges = torch.tensor(np.stack([links.row, links.col])[:, links.row != links.col]).long()
    engine = Engines(chosen, 12, 3, extra=8).of([NodeSamples.of(step, nodes)], extra.numpy()[nodes])
    whole = torch.tensor(x[: len(step.label)])
    y = torch.tensor(step.label[nodes]).long()
    return engine, model, lambda: model(whole, edges, extra=extra)[nodes], y


def test_logits_and_adam_steps_are_those_of_the_whole_graph(case):
    engine, model, forward, y = case
    state = state_of(model)
    np.testing.assert_allclose(engine.logits(state), forward().detach(), atol=1e-5)
    adam = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(3):
        adam.zero_grad()
        cross_entropy(forward(), y).backward()
        adam.step()
    trained = engine.train(state, Lesson(), np.tile(np.arange(len(y)), (3, 1)), seed=0)
    np.testing.assert_allclose(engine.logits(trained), forward().detach(), atol=2e-3)


@pytest.mark.parametrize("of", ["loss", "output"])
def test_importances_are_means_of_squared_gradients(case, of):
    engine, model, forward, y = case
    found = engine.importance(state_of(model), of, np.array([5, 0, 9, 2, 7]), 1)
    totals = dict.fromkeys(found, 0)
    for i in (5, 0, 9, 2):  # importance_nodes is 4
        model.zero_grad()
        z = forward()[i]
        (cross_entropy(z, y[i]) if of == "loss" else z.square().mean()).backward()
        totals = {n: totals[n] + p.grad.square() / 4 for n, p in model.named_parameters()}
    for name, expected in totals.items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-3, atol=1e-6)


def test_a_headless_gcn_is_pygs_own(engine_name):
    step = build().step(3)
    engines = Engines(settings(headless=True, engine=engine_name), 12, 3)
    state = engines.initial_state(0) | {"classify.known": np.ones(3, bool)}
    stock = GCN(12, 8, 2, 3)
    renamed = {f"convs.{int(n[4]) - 1}{n[5:]}": v for n, v in state.items() if "conv" in n}
    stock.load_state_dict({name: torch.tensor(each) for name, each in renamed.items()})
    nodes = step.trainable()
    expected = stock(torch.tensor(step.graph.x), torch.tensor(step.graph.edge_index()))[nodes]
    found = engines.of([NodeSamples.of(step, nodes)]).logits(state)
    np.testing.assert_allclose(found, expected.detach(), atol=1e-5)


@pytest.mark.parametrize("strategy", ["ccc", "pignn", "twp"])
def test_a_headless_model_learns_with_further_inputs_and_columns(gnn, strategy):
    gentle = {"twp_lambda_loss": 10, "twp_lambda_topology": 1}
    found = run(headless=True, gnn=gnn, strategy=strategy, epochs=20, **gentle).predictions
    assert (found["label"] == found["predicted"]).mean() > 0.5


@pytest.mark.parametrize("sample_above", [0, 1])
@pytest.mark.parametrize(("kind", "layers"), [(np.asarray, 2), (csr_array, 1), (csr_array, 3)])
def test_a_headless_model_embeds_by_the_input_of_its_last_layer(gnn, kind, layers, sample_above):
    data = small_stream()
    step = build(replace(data, x=kind(data.x))).step(3)
    fields = {"gnn": gnn, "layers": layers, "sample_above": sample_above}
    chosen = settings(headless=True, engine="torch", **fields)
    model, nodes, seen = build_model(chosen, 12, 3).eval(), step.trainable()[::-2], []
    model.convolutions[-1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model(torch.tensor(csr_array(step.graph.x).toarray()), torch.tensor(step.graph.edge_index()))
    found = Engines(chosen, 12, 3).of([NodeSamples.of(step, nodes)]).embeddings(state_of(model))
    np.testing.assert_allclose(found, seen[0].detach().numpy()[nodes], atol=1e-5)


def test_gcn_sum_adds_up_a_node_and_its_neighbours_with_no_bias():
    step = build().step(3)
    engines = Engines(settings(gnn="gcn_sum", headless=True, engine="torch"), 12, 3)
    state = engines.initial_state(0) | {"classify.known": np.ones(3, bool)}
    links, nodes = (step.graph.adjacency > 0).toarray(), step.trainable()
    hidden = np.maximum(links @ step.graph.x @ state["conv1.nn.weight"].T, 0)
    expected = (links @ hidden @ state["conv2.nn.weight"].T)[nodes]
    found = engines.of([NodeSamples.of(step, nodes)]).logits(state)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    assert engines.parameters(state) == 12 * 8 + 8 * 3
