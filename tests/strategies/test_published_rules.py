"""The rules that CaT, SSM, DER++ and PI-GNN take from their authors' code."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, mse_loss

from cgl.strategies import known
from cgl.training.loop import StageSequence
from tests import small_streams
from tests.benchmarks.classes.graphs import build, run, settings


def spied(monkeypatch, strategy, hook, look):
    """A list that gains `look(strategy, call, *arguments)` at each call of the hook."""
    kind, found = known()[strategy], []
    real = getattr(kind, hook)

    def spy(self, *arguments):
        results = []
        found.append(
            look(self, lambda: results.append(real(self, *arguments)) or results[0], *arguments)
        )
        return results[0]

    monkeypatch.setattr(kind, hook, spy)
    return found


@pytest.mark.parametrize(
    ("sizes", "quotas"), [([179, 251], [9, 11]), ([492, 256], [14, 6]), ([999, 1], [19, 1])]
)
def test_cat_shares_its_places_by_size_and_gives_the_rest_to_the_first_class(sizes, quotas):
    ((strategy, _), *_) = small_streams.selections(strategy="cat", memory_budget=10, engine="torch")
    strategy.memory.keep([])
    assert strategy._quotas(np.arange(2), np.array(sizes, float)).tolist() == quotas


@pytest.mark.parametrize("sampler", ["uniform", "degree"])
def test_ssm_stores_all_edges_among_its_centres_and_a_few_shared_neighbours(monkeypatch, sampler):
    def look(self, call, samples, random):
        return self.stage_context.step.graph, samples, call()

    found = spied(monkeypatch, "ssm", "stored", look)
    run(strategy="ssm", memory_budget=8, ssm_neighbours=3, ssm_sampler=sampler)
    for whole, centres, stored in found:
        rows = [whole.names.tolist().index(name) for name in stored.graph.names]
        assert stored.ids.tolist() == centres.ids.tolist() and 16 < len(rows) <= 16 + 2 * 3
        assert set(rows) <= set(whole.within(2, centres.nodes))
        expected = whole.adjacency[rows][:, rows].toarray() > 0
        np.testing.assert_array_equal(stored.graph.adjacency.toarray() > 0, expected)


def test_ssm_counts_each_centre_once_more_in_every_epoch(monkeypatch):
    def look(self, call, stage, state, samples):
        return call(), samples.weights, np.arange(len(samples)) >= len(self.stage_context.offered)

    found = spied(monkeypatch, "ssm", "lesson", look)
    run(strategy="ssm", memory_budget=3)
    assert [centres.sum() for *_, centres in found] == [0, 12, 18]
    for lesson, weights, centres in found:
        for epoch in range(4):
            counted = weights * np.where(centres, epoch + 1, 1)
            expected = counted / counted.mean()
            np.testing.assert_allclose(lesson.weights_after(epoch, weights), expected, rtol=1e-5)


def test_derpp_adds_its_two_terms_from_the_second_step_on(monkeypatch):
    def look(self, call, batch):
        if not self.memory.samples:
            return call(), 0
        logits, labels = batch.forward(self.memory.samples).logits, self.memory.samples.labels
        stored = torch.tensor(self.memory.columns["logits"])
        pairs = zip(logits, stored, stored.isfinite(), strict=True)
        squares = torch.stack([mse_loss(z[known], old[known]) for z, old, known in pairs]).mean()
        expected = 0.3 * squares + 0.7 * cross_entropy(logits, torch.tensor(labels).long())
        return call().item(), expected.item()

    found = spied(monkeypatch, "derpp", "batch_loss", look)
    run(strategy="derpp", memory_budget=3, dropout=0, derpp_alpha=0.3, derpp_beta=0.7)
    losses, expected = np.array(found).T
    np.testing.assert_allclose(losses, expected, rtol=1e-5)
    assert losses[0] == 0 and losses[1:].all()


def test_derpps_memory_is_a_uniform_sample_of_all_steps(monkeypatch):
    def look(self, call, state, samples):
        return call(), len(samples), np.bincount(self.memory.stages)[1:]

    found = spied(monkeypatch, "derpp", "after_training", look)
    run(strategy="derpp", memory_budget=240, memory_per="total", epochs=6)
    offers, held = np.array([count for _, count, _ in found]), found[-1][2]
    assert held.sum() == 240  # more than there are samples
    np.testing.assert_allclose(held, 240 * offers / offers.sum(), atol=20)  # 3 standard deviations


@pytest.mark.parametrize("gnn", ["gcn", "sage"])
def test_pignns_new_units_read_the_old_ones_and_never_the_reverse(gnn):
    chosen = settings(strategy="pignn", gnn=gnn, pignn_width=3, weight_decay=0.01)
    *_, last = (each.state for each in StageSequence(build(), chosen, 0))
    weights = [each for name, each in last.items() if name.startswith("conv2") and each.ndim == 2]
    growth = np.repeat([0, 1, 2], [8, 3, 3])
    assert weights and all(np.array_equal(w != 0, growth[:, None] >= growth) for w in weights)


@pytest.mark.parametrize("gnn", ["gcn", "gin"])
@pytest.mark.parametrize("epochs", [0, 1])
def test_pignn_moves_its_old_weights_in_the_first_phase_alone_and_at_its_own_rate(gnn, epochs):
    chosen = settings(strategy="pignn", gnn=gnn, pignn_epochs=epochs, weight_decay=0.01)
    sequence = StageSequence(build(), chosen, 0)
    first, second = next(sequence).state, next(sequence).state
    moved = [
        np.abs(second[name][tuple(map(slice, old.shape))] - old).max()
        for name, old in first.items()
        if old.dtype != bool
    ]
    assert max(moved) == pytest.approx(0.001 * epochs, rel=1e-3)  # one step of Adam
    assert sum(map(np.size, first.values())) < sum(map(np.size, second.values()))
