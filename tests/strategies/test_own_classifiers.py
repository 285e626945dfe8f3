"""The strategies that make the prediction themselves: ridge, prototypes and TPP."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from torch.nn.functional import cross_entropy, normalize

from cgl.api.samples import samples_of
from cgl.settings.identity import trial_id
from cgl.strategies import known, tpp
from cgl.tasks.node.samples import NodeSamples, unlabelled_samples
from cgl.training.loop import StageSequence
from tests.benchmarks.classes.graphs import build, settings, small_graph
from tests.strategies.test_memory import final

OWN_CLASSIFIERS = ["ridge", "prototypes", "tpp", "tpp_per_node"]


def embedded_stages(monkeypatch, strategy, **fields):
    """After each stage: the training samples so far, the test embeddings, and their logits."""
    dataset, kind, found = build(), known()[strategy], []
    after_training, trained = kind.after_training, []

    def recorded(self, state, samples):
        after_training(self, state, samples)
        context = self.stage_context
        offered, tested = context.offered, context.nodes(dataset.held_out(context.stage, "test"))
        trained.append((offered.embeddings(state), offered.labels, offered.weights))
        so_far = map(np.concatenate, zip(*trained, strict=True))
        found.append((*so_far, tested.embeddings(state), self.predict(tested, state)))

    monkeypatch.setattr(kind, "after_training", recorded)
    chosen = settings(strategy=strategy, engine="torch", **fields)
    states = [each.state for each in StageSequence(dataset, chosen, 0)]
    assert len(found) == 3
    return found, states


@pytest.mark.parametrize("encoder", ["first", "random"])
@pytest.mark.parametrize("headless", [False, True])
def test_ridge_equals_scikit_learns_on_all_data_so_far(monkeypatch, encoder, headless):
    fields = {"ridge_encoder": encoder, "ridge_alpha": 0.3, "headless": headless}
    stages, states = embedded_stages(monkeypatch, "ridge", **fields)
    for h, y, weights, tested, logits in stages:
        fitted = Ridge(alpha=0.3).fit(h.astype(float), np.eye(y.max() + 1)[y], weights)
        np.testing.assert_allclose(logits[:, : y.max() + 1], fitted.predict(tested), atol=1e-5)
        assert np.isneginf(logits[:, y.max() + 1 :]).all()
    assert all(np.array_equal(states[0][name], each) for name, each in states[-1].items())
    assert states[0]["classify.known"].any() == (encoder == "first")


@pytest.mark.parametrize("encoder", ["first", "every"])
def test_prototypes_predict_as_scikit_learns_nearest_centroid(monkeypatch, encoder):
    stages, _ = embedded_stages(monkeypatch, "prototypes", prototypes_encoder=encoder)
    for h, y, _, tested, logits in stages:
        assert (
            logits.argmax(axis=1).tolist() == NearestCentroid().fit(h, y).predict(tested).tolist()
        )


@pytest.mark.parametrize("strategy", OWN_CLASSIFIERS)
def test_it_keeps_the_old_classes_with_no_memory(strategy):
    own = final(strategy=strategy, engine="torch", width=32)
    assert own["ACC"] > 0.5 and own["BWT"] > -0.4  # naive has an ACC of ⅓ and a BWT below −0.8


def test_only_tpp_as_published_judges_a_node_by_its_company():
    dataset = build(small_graph(features=32), edges="drop")
    graph, tested = dataset.step(3).graph, dataset.held_out(3, "test")
    first, last = (tested[dataset.label[tested] // 2 == stage] for stage in (0, 2))
    for strategy, told in (("tpp", True), ("tpp_per_node", False)):
        sequence = StageSequence(dataset, settings(strategy=strategy, engine="torch"), 0)
        list(sequence)
        at_home, away = (
            sequence.logits(unlabelled_samples(graph, nodes))[0]
            for nodes in (first, np.append(first[0], last))
        )
        assert known()[strategy].told_test_groups == told
        if told:
            assert (at_home.argmax() // 2, away.argmax() // 2) == (0, 2)
        else:
            np.testing.assert_allclose(at_home, away, atol=1e-5)


def test_tpps_shortcut_equals_the_sgc_on_prompted_features():
    step, chosen, random = build().step(2), settings(strategy="tpp"), np.random.default_rng(0)
    strategy, graph, nodes = chosen.make(chosen.strategy), step.graph, step.trainable()[:9]
    strategy.encoder, strategy.tasks = (
        tpp._new_encoder(12, chosen.model.width, random),
        ["the first"],
    )
    task = {name: 5 * each + 0.1 for name, each in strategy._new_task(12, 2, random).items()}
    w = {name: torch.tensor(each).float() for name, each in (task | strategy.encoder).items()}
    x, hop = torch.tensor(graph.x), torch.tensor(graph.adjacency.toarray())
    x = x + (x @ w["mix"] + w["mix_bias"]).softmax(1) @ w["tokens"]
    logits = (hop @ hop @ x @ w["first"]).relu() @ w["second"] @ w["head"] + w["head_bias"]
    found = strategy._scorer(samples_of(NodeSamples.of(step, nodes)))(w)
    np.testing.assert_allclose(found, logits.log_softmax(1)[nodes], atol=1e-4)


def test_graces_loss_is_a_cross_entropy_over_both_views():
    views = normalize(torch.randn(14, 5, generator=torch.Generator().manual_seed(0)))
    scores = (views @ views.T / 0.5).fill_diagonal_(-torch.inf)
    expected = cross_entropy(scores, torch.arange(14).roll(7))
    assert tpp._contrast(*views.split(7)) == pytest.approx(expected.item(), rel=1e-5)


def test_tpp_reports_the_costs_of_its_own_model_and_ignores_the_gnn():
    fields = {"strategy": "tpp", "engine": "torch", "tpp_pretraining": 3}
    stages = [each.training for each in StageSequence(build(), settings(**fields), 0)]
    assert [each.steps for each in stages] == [4 + 3, 4, 4]
    encoder, head, prompt = 12 * 8 + 8 * 8, 8 * 2 + 2, 3 * 12 + 12 * 3 + 3
    assert stages[-1].parameters == encoder + 3 * head + 2 * prompt
    same, other_gnn, wider = (
        trial_id("data", settings(**fields | each).settled(), 0)
        for each in ({}, {"gnn": "gat", "dropout": 0.1}, {"width": 9})
    )
    assert same == other_gnn != wider
