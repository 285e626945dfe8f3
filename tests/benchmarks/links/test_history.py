"""What a pair knows of its past, against plain Python, and that it knows nothing later."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from cgl import strategies
from cgl.benchmarks.links.stages import timeline_of
from cgl.graphs import pair_features
from cgl.io.edge_lists import EdgeList
from cgl.settings import parse_settings, schema_of
from cgl.settings.declaration import Declaration
from cgl.tasks.link.metrics import link_metrics
from cgl.tasks.link.samples import PairSamples
from tests.benchmarks.links.streams import run, table
from tests.training.other_values import OTHER_VALUES

NODES, ROWS = 9, 80


def stream(seed, directed=True, changed_from=ROWS):
    """Several rows share each time. From `changed_from` on, they are other ones."""
    draws = [np.random.default_rng(each).random((3, ROWS)) for each in (seed, seed + 1)]
    source, step, value = np.where(np.arange(ROWS) < changed_from, *draws)
    source = (source * NODES).astype(np.int32)
    ends = np.stack([source, (source + 1 + step * 3).astype(np.int32) % NODES])
    data = EdgeList(np.arange(NODES).astype(str), ends, (np.arange(ROWS) // 4) ** 2.0)
    data = replace(data, directed=directed, edge_x=value[:, None].astype(np.float32))
    return timeline_of(data, np.array([0, ROWS // 2, ROWS]), False)


def every_pair(line, times):
    sources, targets, times = (a.ravel() for a in np.meshgrid(range(NODES), range(NODES), times))
    apart = sources != targets
    samples = PairSamples.of(line, [sources[apart], targets[apart]], 2, 0)
    return replace(samples, times=times[apart].astype(float)).pairs(np.arange(apart.sum()))


def last_of_its_time(row):
    return row // 4 * 4 + 3


def before(line, time):
    return [(row, *line.ends[:, row]) for row in np.flatnonzero(line.time < time)]


@settings(max_examples=6)
@given(st.integers(0, 99), st.booleans())
def test_the_latest_events_and_the_activity_are_those_of_a_plain_list(seed, directed):
    line = stream(seed, directed)
    pairs = every_pair(line, [0, 9, 200])
    latest = {of: pairs.latest(of, 3) for of in ("source", "target", "pair")}
    activity = pairs.activity("target", 10)
    for i, (u, v, time) in enumerate(zip(pairs.sources, pairs.targets, pairs.times, strict=True)):
        past = before(line, time)
        for of, nodes in {"source": [u], "target": [v], "pair": [u, v]}.items():
            own = [each for each in past[::-1] if set(nodes) <= set(each[1:])]
            expected = [
                (
                    b if a == nodes[0] else a,
                    a == nodes[0] or not directed,
                    time - line.time[row],
                    sum(line.time[other] > line.time[row] for other, *_ in past),
                    line.edge_x[row, 0],
                )
                for row, a, b in own[:3]
            ]
            found = zip(*(column[i].ravel() for column in latest[of][1:]), strict=True)
            assert [*found] == expected + [(0,) * 5] * (3 - len(expected))
            assert latest[of].present[i].sum() == len(expected)
        weights = [
            0.5 ** ((len(past) - last_of_its_time(row) - 1) / 10)
            for row, *ends in past
            if v in ends
        ]
        assert activity[i] == pytest.approx(sum(weights))


def plain_features(line, u, v, time):
    past, never = [(last_of_its_time(row), a, b) for row, a, b in before(line, time)], 1e6
    cut, met = len(past), {}
    for row, a, b in past:
        met.setdefault(frozenset((a, b)), row)
    gap = (line.time[cut - 1] - line.time[0]) / cut if cut and line.time[cut - 1] else 1

    def described(rows):
        if not rows:
            return [0] + [never] * 6
        ages = [cut - rows[-k] if len(rows) >= k else never for k in (1, 2, 4, 12)]
        return [len(rows), 100 * (time - line.time[rows[-1]]) / gap, cut - rows[0], *ages]

    def lists(node):
        sent, received = ([e[0] for e in past if e[end] == node] for end in (1, 2))
        return sent, received, [row for pair, row in met.items() if node in pair]

    found = [each for node in (u, v) for rows in lists(node) for each in described(rows)]
    for way in ((u, v), (v, u)):
        rows = [row for row, *ends in past if tuple(ends) == way]
        since = (own for node in (u, v) for own in lists(node)[:2])
        found += described(rows)
        found += [sum(r > rows[-1] for r in own) if rows else never for own in since]
    links, fresh = np.zeros((2, NODES, NODES))
    for (a, b), row in met.items():
        links[a, b] = links[b, a] = 1
        fresh[a, b] = fresh[b, a] = cut / (cut + 20 * (cut - row))
    shares, away = links / np.maximum(links.sum(axis=0), 1), np.arange(NODES) != u
    walks = (links, links, 1), (shares, links, 100), (fresh, fresh, 100)
    found += [scale * first[u] @ rest[v] for first, rest, scale in walks]
    return found + [scale * (first[u] @ rest * away) @ rest[v] for first, rest, scale in walks]


@settings(max_examples=3)
@given(st.integers(0, 99))
def test_the_features_are_those_of_plain_lists_and_dense_matrices(seed):
    line = stream(seed)
    pairs = every_pair(line, [0, 9, 400])
    plain = [
        plain_features(line, *each)
        for each in zip(pairs.sources, pairs.targets, pairs.times, strict=True)
    ]
    expected = np.log1p(plain) * pair_features._SCALE + pair_features._SHIFT
    np.testing.assert_allclose(pairs.features(), expected, atol=1e-4)


@given(st.integers(0, 99), st.integers(0, ROWS // 4 - 1), st.booleans())
def test_no_later_event_changes_anything_that_a_pair_can_ask(seed, moment, directed):
    def answers(line):
        pairs = every_pair(line, [moment**2])
        ((_, edges),) = pairs.by_moment()
        events = (column for of in ("source", "target", "pair") for column in pairs.latest(of, 5))
        return [pairs.features(), pairs.activity("source", 7), *events, *edges]

    one, other = stream(seed, directed), stream(seed, directed, changed_from=4 * moment)
    assert not np.array_equal(one.edge_x, other.edge_x)
    for each, again in zip(answers(one), answers(other), strict=True):
        np.testing.assert_array_equal(each, again)


@settings(max_examples=5)
@given(st.integers(0, 99))
def test_the_names_of_nodes_change_no_feature_where_times_tie(seed):
    """The hub has more partners than the walks take, some of them at one time."""
    random = np.random.default_rng(seed)
    ends = np.hstack([random.integers(1, 90, (2, 300)), [np.zeros(89, int), np.arange(1, 90)]])
    time, found = random.integers(4, size=ends.shape[1]).astype(float), []
    for names in (np.arange(90), random.permutation(90)):
        data = EdgeList.of("", names, ends, time)
        line = timeline_of(data, np.array([0, len(data.time)]), False)
        nodes = pd.Index(data.names).get_indexer(names.astype(str))
        pairs = PairSamples.of(line, [nodes[:3].repeat(90), np.tile(nodes, 3)], 2, 0)
        pairs = pairs.pairs(np.arange(270))
        found.append(np.column_stack([pairs.features(), pairs.activity("target", 10)]))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_rows_without_a_gnn_and_plug_ins_take_the_defaults_of_the_default_model():
    for fields in ({"strategy": "boosted_trees"}, {"learner": "boosted_trees"}):
        chosen = parse_settings({"benchmark": "links", "gnn": "gcn"} | fields)
        assert chosen.flat["negatives_per_target"] == 20
    own = Declaration(kind="gnn", name="own", digest="1", sample_kinds=["pair"])
    encoder = Declaration(kind="gnn", name="encoder", digest="2", encodes=True)
    schema = schema_of([own, encoder])
    names = [name for name in schema.names("gnn") if name != "gcn_residual"]
    epochs = [schema.parse({"benchmark": "links", "gnn": n}).flat["epochs"] for n in names]
    assert epochs[-4:] == [10, 12, 10, 100] and set(epochs[:-4]) == {100}


def test_recency_orders_pairs_by_their_last_contact_and_then_by_the_target():
    line = stream(0)
    pairs = every_pair(line, [30])

    def last(*nodes):
        times = (line.time[row] for row, *ends in before(line, 30) if set(nodes) <= set(ends))
        return max(times, default=-1)

    keys = [(last(u, v), last(v)) for u, v in zip(pairs.sources, pairs.targets, strict=True)]
    scores = strategies.known()["recency"](None).scores(pairs).astype(np.float32)
    expected = np.unique(keys, axis=0, return_inverse=True)[1]
    assert np.unique(scores, return_inverse=True)[1].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("rule", "field"),
    [
        (name, field)
        for name, each in strategies.known().items()
        for field in schema_of().parts["strategy", name].fields
        if each.sample_kinds == ("pair",)
    ],
)
def test_every_option_of_a_rule_changes_its_ranks(rule, field):
    changes = {}, {field: OTHER_VALUES.get(field, 5.0)}
    usual, other = (run(table(), strategy=rule, **each).ranks["rank"] for each in changes)
    assert not usual.equals(other)


def test_a_constant_score_has_the_hits_of_chance():
    ranks = {"rank": [10.0], "ties": [18], "score": [0], "negative_score": [0]}
    ranks |= {f"historical_{name}": each for name, each in ranks.items()}
    found = link_metrics(ranks | {"repeated": [True], "new_rank": [np.nan]}, 10)
    assert found["Hits@k"] == pytest.approx(10 / 19)


def answering(rows=1500, seed=0):
    """Each message is answered one stage later, and no pair occurs otherwise."""
    ends = np.random.default_rng(seed).integers(150, size=(rows // 2, 2)).reshape(5, -1, 2)
    stages = [
        np.vstack([new, old[:, ::-1]]) for new, old in zip(ends, np.roll(ends, 1, 0), strict=True)
    ]
    source, target = np.char.add("n", np.vstack(stages).astype(str)).T
    return table()[:0].reindex(range(rows)).assign(source=source, target=target, time=range(rows))


@pytest.mark.parametrize("fields", [{}, {"learner": "boosted_trees", "trees_rounds": 20}])
def test_the_default_model_learns_a_direction_that_recency_cannot_see(fields):
    def repeated(**more):
        chosen = {"benchmark": "links", "stages": 5, "search_stages": 2} | more
        return sweep.run_sequence(chosen, sweep.Data(answering())).metrics["repeated-MRR"]

    assert repeated(strategy="naive", **fields) > repeated(strategy="recency") + 0.15


def test_without_repeated_targets_it_prefers_new_neighbours():
    fields = {"strategy": "naive", "epochs": 10, "width": 32}
    every, new = (run(table(160, 1500), train_repeated=each, **fields) for each in (True, False))
    assert new.metrics["new-MRR"] > 1.3 * every.metrics["new-MRR"]
    assert new.metrics["repeated-MRR"] < every.metrics["repeated-MRR"] / 2


def test_inputs_that_are_too_large_to_keep_give_the_same_result(monkeypatch):
    kept = run(table(), strategy="replay", batch_size=50).ranks
    for name in ("_MOST_KEPT_BYTES", "_READ_AT_ONCE"):
        monkeypatch.setattr(f"cgl.tasks.link.history_batches.{name}", 40_000)
    again = run(table(), strategy="replay", batch_size=50).ranks
    np.testing.assert_allclose(kept["score"], again["score"], atol=1e-5)
