"""Dropout in the compiled kernels: its masks, its gradient, and where it sits in each model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from cgl import gnns
from cgl.api.terms import Lesson
from cgl.engines.compiled import activation
from cgl.engines.compiled.program import Rows
from cgl.engines.dropout import with_fast_dropout
from cgl.learners.gnn.learner import epoch_orders
from tests.engines.reference import graphs_from
from tests.engines.test_against_pyg import (
    ENGINES,
    GNNS,
    SHAPES,
    assert_close,
    compiled_gradients,
    setup,
)

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def masks(rate, shapes, seed=0):
    """What successive activations multiply their outputs by."""
    random, found = np.array([seed], np.uint64), [np.ones(shape, np.float32) for shape in shapes]
    for each in found:
        mask = activation.mask_for(Rows(each, np.array([0, len(each)]), 1, each.shape[1]), rate)
        activation.draw(each, mask, random)
        activation.relu(each, mask)
    return found


@pytest.mark.parametrize("rate", [0.1, 0.25, 0.5, 0.73])
def test_units_drop_independently_at_the_rate(rate):
    first, second = masks(rate, [(4000, 64)] * 2)
    np.testing.assert_allclose(np.unique(first), [0, 1 / (1 - rate)], rtol=1e-6)
    dropped = first == 0
    assert stats.binomtest(dropped.sum(), dropped.size, rate).pvalue > 1e-3
    assert np.abs(dropped.mean(axis=0) - rate).max() < 0.04
    others = second == 0, np.roll(dropped, 1, 0), np.roll(dropped, 1, 1)
    for other in others:
        assert abs(np.corrcoef(dropped.ravel(), other.ravel())[0, 1]) < 0.01


def test_elu_equals_torchs_over_all_magnitudes():
    values = np.geomspace(1e-30, 1e38, 4094, dtype=np.float32)
    z = np.concatenate([values, -values, np.float32([0, np.inf, -np.inf, np.nan])]).reshape(-1, 64)
    expected = torch.nn.functional.elu(torch.tensor(z, dtype=torch.float64)).numpy()
    activation.elu(z, activation.mask_for(Rows(z, np.array([0, len(z)]), 1, 64), 0.0))
    np.testing.assert_allclose(z, expected, rtol=0, atol=2.5e-7)


class GivenMasks(torch.nn.Module):
    def __init__(self, given):
        super().__init__()
        self.given = iter(given)

    def forward(self, x):
        return x * torch.tensor(next(self.given))


@pytest.mark.parametrize("gnn", GNNS)
def test_gradients_match_pyg_under_the_same_masks(gnn):
    graphs, width = graphs_from(SHAPES), 32
    ours, reference, state = setup("compiled", gnn, graphs, dropout=0.4, width=width, heads=2)
    if gnns.known()[gnn].readout != "mean":
        given = masks(0.4, [(len(graphs), reference.model.classify.in_features)])
    else:  # in a batch, the nodes that no edge enters come last
        entered = np.isin(np.arange(len(graphs.x)), graphs.edges[1, np.not_equal(*graphs.edges)])
        rows = np.argsort(np.argsort(~entered, kind="stable"))
        shapes = [(len(rows), each.heads * width) for each in reference.model.shapes]
        given = [each[rows] for each in masks(0.4, shapes)]
    getattr(reference.model, "gated", reference.model).dropout = GivenMasks(given)
    order = np.arange(len(graphs))
    expected = reference.gradients(reference.loss(order, Lesson()))
    assert_close(compiled_gradients(ours, state, Lesson(), order), expected)


@pytest.mark.parametrize("gnn", GNNS)
@pytest.mark.parametrize("engine", ENGINES[:3])
def test_dropout_follows_its_seed_and_is_off_when_scoring(engine, gnn):
    ours, reference, state = setup(engine, gnn, graphs_from(SHAPES), dropout=0.5)
    orders = epoch_orders(len(SHAPES), 2, 0, 1)
    a, b, c = (ours.train(state, Lesson(), orders, seed)["classify.weight"] for seed in (1, 1, 2))
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)
    assert_close({"logits": ours.logits(state)}, {"logits": reference.logits()})


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.73])
def test_the_torch_engines_dropout_has_its_rate(rate):
    torch.manual_seed(0)
    mask = with_fast_dropout(torch.nn.Dropout(rate))(torch.ones(4001, 63)).numpy()
    np.testing.assert_allclose(np.unique(mask), [0, 1 / (1 - rate)], rtol=1e-6)
    for lane in range(4):  # four units share one draw
        dropped = mask.ravel()[lane::4] == 0
        assert stats.binomtest(dropped.sum(), dropped.size, rate).pvalue > 1e-3


def weights_after_dropout():
    """At widths that the two vector sizes pad differently, with batches of several pieces."""
    graphs, found = graphs_from(SHAPES * 16), []
    for width in (16, 48):
        ours, _, state = setup("compiled", "gcn", graphs, dropout=0.5, width=width, batch_size=200)
        orders = epoch_orders(len(graphs), 3, 0, 1)
        found += ours.train(state, Lesson(), orders, seed=1)["classify.weight"].ravel().tolist()
    return found


@pytest.mark.long
def test_masks_are_the_same_on_a_cpu_with_narrow_vectors():
    code = f"from tests.engines.test_dropout import *; print({weights_after_dropout.__name__}())"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT)
    np.testing.assert_allclose(json.loads(printed), weights_after_dropout(), atol=1e-5)
