"""Calls in blocks give what whole calls give, and the same bits on any number of cores."""

import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from cgl import gnns
from cgl.api.terms import Lesson
from cgl.common.errors import InputError
from cgl.engines.compiled import blocks, calls, linear
from cgl.engines.cores import on_cores
from cgl.engines.modes import one_fast_thread
from tests.engines.test_against_pyg import assert_close, compiled_gradients
from tests.engines.test_compiled_nodes import any_case

pytestmark = pytest.mark.slow


def results(seed, gnn, cores):
    rng = np.random.default_rng(seed)
    sampling = {"sample_above": 1, "batch_nodes": 6} if rng.random() < 0.2 else {}
    ours, _, state = any_case(rng, gnn, dropout=float(rng.choice([0, 0.3])), **sampling)
    order = np.arange(len(ours))
    with one_fast_thread(), on_cores(cores):
        return [
            {"logits": ours.logits(state)},
            compiled_gradients(ours, state, Lesson(), order[: ours.batch_size]),
            {name: each**0.5 for name, each in ours.importance(state, "loss", order, 1).items()},
            ours.train(state, Lesson(), np.stack([order] * 3), seed=1),
        ]


@pytest.mark.parametrize("gnn", gnns.taking("node"))
@settings(max_examples=6)
@given(st.integers(0, 2**32), st.sampled_from([8, 64, 200]), st.booleans())
def test_blocks_equal_whole_calls_on_any_number_of_cores(gnn, seed, least, by_blas):
    whole = results(seed, gnn, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_LEAST", least)
        patch.setattr(blocks, "_SUM_COST", 0)
        patch.setattr(linear, "_WIDE", 0 if by_blas else 128)
        one, three = (results(seed, gnn, cores) for cores in (1, 3))
    for found, expected in zip(one[:3], whole, strict=False):
        assert_close(found, expected, tolerance=1e-3)
    np.testing.assert_equal(three, one)


def test_a_sequence_uses_its_cores_and_gives_the_same_predictions(monkeypatch):
    seen, entry = set(), calls._run_table.entry
    monkeypatch.setattr(blocks, "_LEAST", 1024)
    monkeypatch.setattr(
        calls._run_table,
        "entry",
        lambda words: seen.add(threading.current_thread()) or entry(words),
    )
    fields = {"benchmark": "classes", "epochs": 3, "width": 32}
    one = sweep.run_sequence(fields)
    assert seen == {threading.current_thread()}
    assert sweep.run_sequence(fields, cpus=2).predictions.equals(one.predictions)
    assert len(seen) > 1


@pytest.mark.parametrize("cpus", [0, 1.5])
def test_a_number_of_cpus_that_is_none_is_refused(cpus):
    with pytest.raises(InputError, match="cpus must be a whole number"):
        sweep.run_sequence(cpus=cpus)
