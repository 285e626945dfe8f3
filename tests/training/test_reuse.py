"""A trial's result is the same to the bit, whatever a worker has kept from earlier trials."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from cgl.learners import reuse
from cgl.strategies import known
from tests import small_streams as small
from tests.training.other_values import OTHER_VALUES

CALLS = []


def drawn(size, random):
    CALLS.append(size)
    return random.random(size)


def first_name(graph):
    return graph.names[0]


@pytest.fixture
def kept(monkeypatch):
    CALLS.clear()
    monkeypatch.setattr(reuse, "_kept", reuse.KeptResults(0))
    return reuse._kept


def scores(**fields):
    return small.run(engine="torch", **fields).predictions["score"].to_numpy()


@pytest.mark.parametrize("strategy", ["cat", "ccc", "tpp"])
def test_other_settings_of_a_strategy_leave_no_trace(strategy, kept):
    own = [name for name in known()[strategy].Fields.model_fields if name in OTHER_VALUES]
    trials = [{}, {"lr": 0.1}, {"seed": 1}, *({name: OTHER_VALUES[name]} for name in own)]
    expected = [scores(strategy=strategy, **each) for each in trials]
    assert len(own) > 3 and not kept._results
    reuse.keep_results()
    counts = []
    for fields, wanted in zip(trials, expected, strict=True):
        np.testing.assert_array_equal(scores(strategy=strategy, **fields), wanted, str(fields))
        counts.append(len(kept._results))
    assert 0 < counts[0] == counts[1] < counts[2]  # another learning rate computes nothing anew


def test_a_kept_result_is_a_copy_that_moves_its_generator_and_costs_its_time(kept, monkeypatch):
    reuse.keep_results()
    clock = itertools.chain([0, 50, 50], itertools.repeat(60))
    monkeypatch.setattr(reuse, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    first, second = reuse.Reuse(""), reuse.Reuse("")
    for each in (first, second):
        found = each(drawn, 3, random := np.random.default_rng(0))
        assert [*found, random.random()] == np.random.default_rng(0).random(4).tolist()
        found[:] = 0
    assert CALLS == [3] and (first.seconds_saved, second.seconds_saved) == (0, 50)
    reuse.Reuse("the digest of a plug-in")(drawn, 3, np.random.default_rng(0))
    assert CALLS == [3, 3]


def test_it_forgets_what_was_used_longest_ago(kept):
    kept.most_bytes = 20_000
    for size in (1000, 1001, 1000, 1002, 9000, 1000, 1001):
        reuse.Reuse("")(drawn, size, np.random.default_rng(0))
    assert CALLS == [1000, 1001, 1002, 9000, 1001]


def test_ids_count_and_what_is_no_data_is_computed_each_time(kept):
    reuse.keep_results()
    reused, graph = reuse.Reuse(""), small.build().steps[0].graph
    for name in "ab":
        assert reused(first_name, replace(graph, names=np.full(len(graph), name))) == name
        assert reused(first_name, SimpleNamespace(names=name)) == name
    with pytest.raises(TypeError, match="from the top level of a module"):
        reused(lambda: graph)
