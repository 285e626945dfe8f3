"""DyGLib's protocol, against a plain reading of it with Python's sets and scikit-learn."""

import random
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare
from sklearn.metrics import average_precision_score, roc_auc_score

import sweep
from cgl.api.samples import samples_of
from cgl.benchmarks.links.benchmark import RowsAsWritten
from cgl.benchmarks.links.dyglib.negatives import Negatives
from cgl.benchmarks.links.dyglib.split import Split
from cgl.common.errors import InputError
from cgl.settings import parse_settings
from cgl.tasks.dataset import Scope
from cgl.training.loop import StageSequence, context_of
from tests.benchmarks.links.streams import table

BATCH = 20
FIELDS = {"benchmark": "links", "protocol": "dyglib", "events_per_batch": BATCH}
MODEL = {"epochs": 2, "width": 8, "negatives_per_target": 2}


def events(seed=0):
    """Synthetic, with ids from 1, self-loops, and times that several batches share."""
    rows = table(edges=480, seed=seed)
    rows[["source", "target"]] = rows[["source", "target"]].map(lambda name: int(name[1:]) + 1)
    rows.loc[::37, "target"] = rows["source"]
    return rows.assign(time=rows["time"] // 2)


def build(rows, **fields):
    chosen = parse_settings(FIELDS | fields)
    benchmark = RowsAsWritten(RowsAsWritten.load(sweep.Data(rows)))
    return benchmark.build(chosen.benchmark.fields, "new", 0), chosen


def run(rows, **fields):
    return sweep.run_sequence(FIELDS | fields, sweep.Data(rows))


def plain(rows):
    """The training events, and the batches of validation and of test."""
    first, second = np.quantile(rows["time"], [0.7, 0.85])
    every = list(rows.itertuples(index=False, name=None))
    later = [each for each in every if each[2] > first]
    active = tuple({u for u, _, _ in later} | {v for _, v, _ in later})
    count = len({node for each in every for node in each[:2]}) // 10
    held_out = set(random.Random(2020).sample(active, count))
    train = [each for each in every if each[2] <= first and held_out.isdisjoint(each[:2])]
    parts = [e for e in later if e[2] <= second], [e for e in later if e[2] > second]
    return train, *([part[i : i + BATCH] for i in range(0, len(part), BATCH)] for part in parts)


def named(line, ends):
    return list(zip(*line.names[np.asarray(ends)].astype(int).tolist(), strict=True))


def negatives(dataset, stage):
    line = dataset.timeline
    rows = slice(*line.bounds[stage - 1 : stage + 1] - line.bounds[1])
    return [named(line, each) for each in dataset.split.negatives[..., rows]]


@pytest.mark.parametrize("seed", range(3))
def test_the_parts_and_the_negatives_are_those_of_a_plain_reading(seed):
    rows = events(seed)
    (train, val, test), (dataset, _) = plain(rows), build(rows)
    line, every = dataset.timeline, list(rows.itertuples(index=False, name=None))
    assert named(line, dataset.split.training.ends) == [each[:2] for each in train]
    assert len(train) < line.bounds[1] and dataset.search_stages == 1 + len(val)
    assert len(dataset) == 1 + len(val) + len(test)
    sources, targets = (sorted(set(rows[name])) for name in ("source", "target"))
    stage, short = 1, set()
    for part, state, observed in (val, 0, train[-1][2]), (test, 2, val[-1][-1][2]):
        draws = np.random.RandomState(state)
        for batch in part:
            stage, size, start, end = stage + 1, len(batch), batch[0][2], batch[-1][2]
            assert named(line, line.rows(stage)) == [each[:2] for each in batch]
            uniform, *hard = negatives(dataset, stage)
            draws.randint(0, len(sources), size)
            drawn = zip(batch, draws.randint(0, len(targets), size), strict=True)
            assert uniform == [(each[0], targets[place]) for each, place in drawn]
            earlier = {(u, v) for u, v, t in every if t <= start}
            earlier -= {(u, v) for u, v, t in every if start <= t <= end}
            pools = earlier, earlier - {(u, v) for u, v, t in every if t <= observed}
            for found, pool in zip(hard, pools, strict=True):
                lacking = max(size - len(pool), 0)
                assert len(set(found[lacking:]) & pool) == size - lacking
                assert len(set(found[:lacking]) - {each[:2] for each in batch}) == lacking
                assert all(u in sources and v in targets for u, v in found)
                short.add(bool(lacking))
    assert short == {False, True}


def test_every_earlier_pair_is_as_likely_a_negative_however_often_it_occurred():
    sources = np.array([0] * 50 + [1, 2, 3, 4, 5, 2, 4])
    sampler = Negatives(np.stack([sources, sources + 1]), np.arange(57.0), np.arange(7))
    drawn = [sampler.of_part(np.array([55, 57]), seed, 0)[1, 0] for seed in range(300)]
    counts = Counter(np.concatenate(drawn).tolist())
    assert counts.keys() == {0, 1, 3, 5} and chisquare([*counts.values()]).pvalue > 0.01


def remembered(history, memory):
    times = defaultdict(list)
    for u, v, time in history:
        times[u, v].append(time)
    if memory == "frequent":
        return {pair for pair, own in times.items() if len(own) >= len(history) / len(times)}
    gaps = sum(np.diff(own).mean() for own in times.values() if len(own) > 1)
    starts = {"unlimited": -np.inf, "repeat_window": history[-1][2] - gaps / len(times)}
    starts["window"] = np.quantile([each[2] for each in history], 0.85)
    return {(u, v) for u, v, time in history if time >= starts[memory]}


@pytest.mark.parametrize("memory", ["unlimited", "window", "repeat_window", "frequent"])
def test_edgebanks_metrics_are_scikit_learns_means_over_the_test_batches(memory):
    rows, expected = events(), defaultdict(list)
    (train, val, test), (dataset, _) = plain(rows), build(rows)
    history = train + [each for batch in val for each in batch]
    for stage, batch in enumerate(test, 2 + len(val)):
        known, labels = remembered(history, memory), [1] * len(batch) + [0] * len(batch)
        kinds = zip(("", "historical-", "inductive-"), negatives(dataset, stage), strict=True)
        for prefix, pairs in kinds:
            scores = [each[:2] in known for each in batch + pairs]
            expected[f"{prefix}AP"].append(average_precision_score(labels, scores))
            expected[f"{prefix}ROC-AUC"].append(roc_auc_score(labels, scores))
        history += batch
    found = run(rows, strategy="edgebank", edgebank_memory=memory).metrics
    assert found == pytest.approx({name: np.mean(each) for name, each in expected.items()})


def test_a_scored_pair_sees_every_earlier_event_and_a_training_pair_no_held_out_node():
    rows = events()
    (train, val, _), (dataset, _) = plain(rows), build(rows, **MODEL)
    offered = dataset.offered(1, Scope("new"))
    assert np.bincount(offered.y).tolist() == [2 * len(train), len(train)]
    scored = []
    dataset.scores(1, lambda pairs: scored.append(pairs) or np.zeros((len(pairs), 2)))
    assert scored[0].times.tolist() == [each[2] for each in val[0]] * 4
    for samples, seen in (offered, train), (scored[0], rows.to_numpy().tolist()):
        pairs = samples.pairs(np.arange(len(samples)))
        moments = zip(dataset.timeline.names[pairs.targets].astype(int), pairs.times, strict=True)
        expected = [sum(e[:2].count(node) for e in seen if e[2] < time) for node, time in moments]
        assert pairs.activity("target").tolist() == expected


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(220, 270), st.integers(0, 99))
@pytest.mark.parametrize(
    "fields", [MODEL | {"strategy": "replay", "online": True}, {"strategy": "recency"}]
)
def test_no_event_changes_a_score_of_its_own_time_or_before(fields, row, seed):
    """The shuffle keeps the sets of nodes, from which the protocol itself draws."""
    rows = events()
    changed, moment = rows.copy(), rows["time"][row]
    changed.loc[row + 1 :, "target"] = np.random.default_rng(seed).permutation(
        rows["target"][row + 1 :]
    )
    before, after = (run(each, **fields).ranks for each in (rows, changed))
    first = len(rows) - len(before)
    same = np.arange(first, len(rows)) <= row
    for column in ("score", "negative_score"):
        np.testing.assert_array_equal(before[column][same], after[column][same])
    later = (rows["time"][first:] > moment).to_numpy()
    assert (before["score"][later] != after["score"][later]).any()


@pytest.mark.parametrize("strategy", ["naive", "retraining", "replay", "boosted_trees"])
def test_nothing_trains_after_the_first_stage_by_default(strategy):
    dataset, chosen = build(events(), strategy=strategy, **MODEL)
    sequence = StageSequence(dataset, chosen, 0)
    first, probe = next(sequence), dataset.offered(1, Scope("new"))
    logits = sequence.logits(probe)
    assert len(first.training.samples) and np.ptp(logits[:, 1]) > 0
    assert not any(each.training.steps or len(each.training.samples) for each in sequence)
    np.testing.assert_array_equal(sequence.logits(probe), logits)


@pytest.mark.parametrize("strategy", ["naive", "replay", "kar", "ewc", "derpp", "retraining"])
def test_online_an_event_is_learned_once_all_of_its_time_have_been_scored(strategy):
    rows = events()
    train, val, test = plain(rows)
    dataset, chosen = build(rows, strategy=strategy, online=True, online_epochs=3, **MODEL)
    *results, last = StageSequence(dataset, chosen, 0)
    learned, scored = set(), list(train)
    for result, ahead in zip(results, val + test, strict=True):
        learned |= set(result.training.samples)
        assert learned == {f"{u}>{v}@{float(t)}" for u, v, t in scored if t < ahead[0][2]}
        scored += ahead
    assert not last.training.steps
    if strategy == "naive":
        assert [each.training.steps for each in results[1:]] == [3] * len(results[1:])


def test_the_online_rate_is_a_share_of_the_trials_own():
    def first_step(factor):
        fields = {"strategy": "naive", "online": True, "online_lr_factor": factor, "lr": 0.01}
        sequence = StageSequence(*build(events(), **MODEL, **fields), 0)
        before, after = next(sequence).state, next(sequence).state
        # BatchNorm's running statistics follow the data, and no optimiser moves them.
        trained = [name for name in before if name.endswith(("weight", "bias"))]
        return max(np.abs(after[name] - before[name]).max() for name in trained)

    assert [first_step(1), first_step(0.2)] == pytest.approx([0.01, 0.002], rel=0.01)  # as Adam's


def test_a_memory_keeps_each_pair_on_its_own_timeline():
    dataset, chosen = build(events(), strategy="retraining", online=True, **MODEL)
    offered = context_of(dataset, chosen, 0, 3, None).offered
    mixed = offered[::-1][::3] + samples_of(dataset.offered(4, Scope("new"))) + offered[-5:]
    np.testing.assert_array_equal(mixed.compacted().table(), mixed.table())
    np.testing.assert_array_equal(mixed.compacted().labels, mixed.labels)


@pytest.mark.parametrize("online", [False, True])
def test_a_saved_sequence_goes_on_as_it_would_have(online):
    made = build(events(), strategy="replay", online=online, **MODEL)
    whole, resumed = StageSequence(*made, 0), StageSequence(*made, 0)
    next(whole), next(whole)
    resumed.load_state_dict(whole.state_dict())
    assert [each.metrics for each in resumed] == [each.metrics for each in whole]


def test_an_id_covers_the_self_loops_and_the_order_of_the_rows_unlike_under_live():
    rows = events()
    others = rows, rows[rows["source"] != rows["target"]], rows[::-1]
    live = {"benchmark": "links", "strategy": "edgebank"}
    assert len({run(each, strategy="edgebank").trial for each in others}) == 3
    assert len({sweep.run_sequence(live, sweep.Data(each)).trial for each in others}) == 1


def test_names_that_are_no_numbers_and_two_sides_work():
    rows = events()
    rows = rows.assign(
        source="u" + rows["source"].astype(str), target="i" + rows["target"].astype(str)
    )
    data = RowsAsWritten.load(sweep.Data(rows, sides="two"))
    split, fields = Split.of(data, BATCH, True), parse_settings(FIELDS).benchmark.fields
    assert data.is_target[split.negatives[:, 1]].all()
    assert not data.is_target[split.negatives[:, 0]].any()
    assert "count from 1 as they arrive" in RowsAsWritten(data).notes(fields, "new")[-1]


def test_node_features_are_scaled_by_the_training_period_alone():
    data = RowsAsWritten.load(sweep.Data(events()))
    x = 1000 * np.random.default_rng(0).random((len(data.names), 2), np.float32)
    line = Split.of(replace(data, x=x), BATCH, True).timeline
    known = line.rows(1).max() + 1
    assert known < len(x)
    expected = (x - x[:known].mean(axis=0)) / x[:known].std(axis=0)
    np.testing.assert_allclose(line.features[-1], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"gnn": "gcn"}, "gnn = gcn: .* stages have no graph"),
        ({"strategy": "common_neighbours"}, "common_neighbours: .* stages have no graph"),
        ({"best_epoch": True}, "search epochs instead"),
    ],
)
def test_settings_that_cannot_run_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        run(events(), **fields)


def test_data_that_cannot_be_cut_are_refused():
    rows = events()
    with pytest.raises(InputError, match="have no direction"):
        sweep.run_sequence(FIELDS, sweep.Data(rows, direction="undirected"))
    with pytest.raises(InputError, match="leaves no event for validation"):
        run(rows.assign(time=rows["time"].clip(upper=5)))
    long = pd.concat([rows] * 15).assign(time=range(15 * len(rows)))
    with pytest.raises(InputError, match="the limit is 1,000; raise it to 2"):
        run(long, events_per_batch=1)
    with pytest.raises(InputError, match="stages have no graph"):
        _ = samples_of(build(rows)[0].offered(1, Scope("new"))).graph
