"""The ranks and metrics against plain computations, and that nothing later reaches a model."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import sweep
from cgl.common.errors import InputError
from cgl.tasks.dataset import Scope
from cgl.tasks.link.ranking import Ranker
from tests.benchmarks.links.streams import EACH_MODEL, build, plain_stages, run, table

RULES = {
    "edgebank": lambda u, v, near, activity: v in near[u],
    "popularity": lambda u, v, near, activity: activity[v],
    "common_neighbours": lambda u, v, near, activity: len(near[u] & near[v]),
}


def rank(score, others):
    if not others:
        return np.nan
    return 1 + sum(each > score for each in others) + others.count(score) / 2


@pytest.mark.parametrize("name", RULES)
def test_a_reference_row_alone_ranks_every_target_as_plain_python_does(name):
    rows, expected = table(), []
    for stage, near, activity, targets in plain_stages(rows):
        for u, v in targets:
            score = {w: RULES[name](u, w, near, activity) for w in near}
            rivals = {w for w in near if w != u and (u, w) not in targets}
            ranks = (
                rank(score[v], [score[w] for w in each]) for each in (rivals, rivals & near[u])
            )
            ties = [score[w] for w in rivals].count(score[v])
            new = rank(score[v], [score[w] for w in rivals - near[u] if v not in near[u]])
            expected.append((stage, u, v, v in near[u], len(rivals), *ranks, ties, new))
    columns = ["scored", "source", "target", "repeated", "rivals", "rank", "historical_rank"]
    columns += ["ties", "new_rank"]
    expected = pd.DataFrame(sorted(expected), columns=columns)
    fields = {"benchmark": "links", "stages": 5, "search_stages": 1, "strategy": name}
    result = sweep.run_sequence(fields, sweep.Data(rows))
    found = result.ranks.query("scored > trained")[columns].sort_values(columns[:3])
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, check_dtype=False)
    mrr = (1 / expected["rank"]).groupby(expected["scored"]).mean().mean()
    assert result.metrics["MRR"] == pytest.approx(mrr)
    assert result.metrics["MRR-BWT"] == 0


def metrics_of(rows, k):
    def hits(rank, ties):
        return np.mean(np.arange(ties + 1) + rank - ties / 2 <= k)

    found = {}
    for prefix in ("", "historical_"):
        own, name = rows.dropna(subset=f"{prefix}rank"), prefix.replace("_", "-")
        labels, scores = (
            np.repeat([1, 0], len(own)),
            [*own["score"], *own[f"{prefix}negative_score"]],
        )
        found[f"{name}MRR"] = np.mean(1 / own[f"{prefix}rank"])
        found[f"{name}Hits@k"] = np.mean([*map(hits, own[f"{prefix}rank"], own[f"{prefix}ties"])])
        found[f"{name}AP"] = average_precision_score(labels, scores)
        found[f"{name}ROC-AUC"] = roc_auc_score(labels, scores)
    for name, own in (("new", ~rows["repeated"]), ("repeated", rows["repeated"])):
        found[f"{name}-MRR"] = np.mean(1 / rows["rank"][own])
    found["new-only-MRR"] = np.mean(1 / rows["new_rank"].dropna())
    return pd.Series(found)


@pytest.mark.parametrize("strategy", ["naive", "popularity"])
def test_the_metrics_equal_scikit_learns_on_the_stored_ranks(strategy):
    result = run(table(), strategy=strategy, engine="torch", hits_k=4, held_out_share=0.4)
    tested = result.ranks.query("split == 'test'")
    m = tested.groupby(["trained", "scored"]).apply(metrics_of, k=4)
    ahead = sum(m.loc[j - 1, j] for j in (3, 4, 5)) / 3
    back = sum(m.loc[5, j] - m.loc[j, j] for j in (3, 4)) / 2
    assert result.metrics == pytest.approx({**ahead, **back.add_suffix("-BWT")}, abs=1e-6)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(0, 8))
def test_rivals_and_negatives_are_legal(seed, sample):
    rows = table(seed=seed)
    dataset, _ = build(rows, seed, negatives_per_target=20)
    for number, near, _, targets in plain_stages(rows):
        stage = dataset.stages[number - 1]
        names, sources = stage.graph.names, np.unique(stage.ends[0])
        owner, nodes = Ranker(stage, sample, seed).random_rivals(sources)
        for position, u in enumerate(names[sources]):
            legal = {w for w in near if w != u and (u, w) not in targets}
            drawn = names[nodes[owner == position]]
            assert set(drawn) <= legal
            assert len(set(drawn)) == len(drawn) == min(sample or np.inf, len(legal))
        offered = dataset.offered(number, Scope("new"))
        pairs = list(zip(names[offered.sources], names[offered.targets], strict=True))
        assert [pair in targets for pair in pairs] == offered.y.astype(bool).tolist()
        assert (offered.sources != offered.targets).all()


def test_negatives_are_uniform_and_drawn_anew_in_each_stage():
    dataset, _ = build(table(), negatives_per_target=1000)
    stage, offered = dataset.stages[1], dataset.offered(2, Scope("new"))
    source = offered.sources[0]
    counts = np.bincount(offered.targets[(offered.sources == source) & (offered.y == 0)])
    counts = counts[counts > 0]
    assert len(counts) == len(stage.graph) - 1 - np.sum(stage.ends[0] == source)
    assert np.abs(counts - counts.mean()).max() < 4 * counts.mean() ** 0.5
    later = dataset.offered(3, Scope("all"))
    assert (later.names[: len(offered)] == offered.names).mean() < 0.2


def test_what_each_strategy_is_offered():
    rows = table(nodes=160, edges=500)
    dataset, _ = build(rows, held_out_share=0.3)
    offered = {c: dataset.offered(5, Scope(c)) for c in ("new", "reappearing", "all")}
    new, reappearing, every = (set(each.names[each.y == 1]) for each in offered.values())
    active = set(rows[rows["time"] >= dataset.stages[4].start][["source", "target"]].stack())
    ends = {name: frozenset(name[2:].split(">")) for name in every}
    assert new < reappearing < every
    assert reappearing == {name for name in every if ends[name] & active}
    again = run(rows, strategy="edgebank", held_out_share=0.3).ranks.query("scored <= trained")
    held_out = set(map(frozenset, zip(again["source"], again["target"], strict=True)))
    assert held_out and not held_out & set(ends.values())
    near, old = {n: each for n, each, *_ in plain_stages(rows)}, offered["all"]
    for stage, node in zip(old.stages, old.nodes, strict=True):  # each on its own stage's graph
        names = old.graph.names
        assert (
            set(names[old.graph.adjacency[[node]].indices]) - {names[node]}
            == near[stage][names[node]]
        )


def rewritten_from(rows, stage, seed):
    """Other edges, some of them to new nodes, from this stage on."""
    random, rows = np.random.default_rng(seed), rows.copy()
    late = rows["time"] >= build(rows)[0].stages[stage - 1].start
    nodes = ["a", "b", *rows["source"].unique()]
    pairs = [random.choice(nodes, 2, replace=False) for _ in range(late.sum())]
    rows.loc[late, ["source", "target"]] = pairs
    return rows.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("gnn", ["history", "gcn"])
@settings(max_examples=10, phases=[Phase.generate])
@given(
    st.integers(4, 5),
    st.sampled_from(["naive", "kar", "replay", "ewc", "retraining", *RULES]),
    st.sampled_from([0, 5]),
    st.integers(0, 99),
)
def test_no_later_edge_changes_an_earlier_score(gnn, stage, strategy, rivals, seed):
    fields = {"strategy": strategy, "gnn": gnn, "rivals": rivals, "engine": "torch"}
    fields |= {"importance": "batch"} if strategy == "ewc" else {}
    before, after = (
        run(rows, seed, **fields).ranks for rows in (table(), rewritten_from(table(), stage, seed))
    )
    earlier = [each.query(f"trained < {stage} and scored < {stage}") for each in (before, after)]
    assert len(earlier[0]) > 10
    pd.testing.assert_frame_equal(*(e.reset_index(drop=True) for e in earlier), check_exact=True)
    assert not before.equals(after)


@EACH_MODEL
def test_a_predicted_edge_carries_no_message(model):
    rows = table()
    other = rewritten_from(rows, 5, 0).sort_index()
    other[-30:] = rows[-30:]
    scores = [
        run(each, strategy="naive", **model).ranks.query("trained == 4 and scored == 5")
        for each in (rows, other)
    ]
    both = scores[0].merge(scores[1], on=["source", "target"])
    assert len(both) > 10
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-6)


def test_all_strategies_of_a_seed_meet_the_same_rivals():
    stage, calls = build(table())[0].stages[3], []

    def logits(samples):
        calls.append(samples.names.tolist())
        return np.random.default_rng(len(calls)).random((len(samples), 2))

    for seed in (0, 0, 1):
        Ranker(stage, 5, seed).ranks(np.arange(len(stage.repeated)), logits)
    assert calls[0] == calls[1] != calls[2]


def test_ranking_in_pieces_changes_nothing(monkeypatch):
    whole = run(table(), strategy="common_neighbours", rivals=9).ranks
    monkeypatch.setattr("cgl.tasks.link.ranking._PAIRS_AT_ONCE", 1)
    monkeypatch.setattr("cgl.strategies.common_neighbours._AT_ONCE", 50)
    pd.testing.assert_frame_equal(run(table(), strategy="common_neighbours", rivals=9).ranks, whole)


@EACH_MODEL
def test_a_model_learns_links_and_finds_chance_where_there_are_none(model):
    fields = {"strategy": "naive", "epochs": 30, "lr": 0.02} | model
    rows = table(nodes=160, edges=2000)
    assert run(rows, **fields).metrics["ROC-AUC"] > 0.6
    random = np.random.default_rng(0).integers(160, size=(len(rows), 2)).astype(str)
    rows[["source", "target"]] = random
    assert run(rows, **fields).metrics["ROC-AUC"] == pytest.approx(0.5, abs=0.04)


def star(leaves, times):
    pairs = [("hub", leaf, time) for time in range(times) for leaf in range(leaves)]
    return pd.DataFrame(pairs, columns=["source", "target", "time"])


@pytest.mark.parametrize(
    ("rows", "fields", "message"),
    [
        (table().drop(columns="time"), {}, "no column 'time'"),
        (table().assign(time=7), {}, "all edges have the same time"),
        (table().eval("time = time // 50"), {}, "stage 1 of 5 would have no edge"),
        (table()[:4], {}, "4 edges are too few for 5 stages"),
        (star(6, 5), {}, "no target has a rival"),
        (table(), {"rivals": 100}, "possible rivals, where it needs 100; lower `rivals`"),
        (table().assign(target=range(len(table()))), {}, "no link to predict"),
        (table(), {"search_stages": 1}, "no model has trained"),
        (table(), {"search_stages": 5}, "leaves none of the 5 stages"),
        (table(), {"strategy": "ssm"}, "kind node or subgraph, .* are of the kind pair"),
        (table(), {"strategy": "cat"}, "kind node, .* are of the kind pair"),
        (table(), {"engine": "graphed"}, "graphed does not serve pairs"),
        (table(), {"best_epoch": True}, "best_epoch needs validation samples"),
    ],
)
def test_bad_input_gets_a_clear_error(rows, fields, message):
    with pytest.raises(InputError, match=message):
        run(rows, **fields)


def test_each_stages_graph_is_that_of_networkx():
    rows = table()
    timeline = build(rows)[0].timeline
    for number, near, activity, _ in reversed([*plain_stages(rows)]):
        graph = timeline.graph(number)
        links = nx.to_numpy_array(nx.Graph(near), graph.names) + np.eye(len(near))
        scale = links.sum(axis=0) ** -0.5
        np.testing.assert_allclose(graph.adjacency.toarray(), links * np.outer(scale, scale), 1e-6)
        assert graph.activity.tolist() == [activity[name] for name in graph.names]


@EACH_MODEL
def test_looking_back_at_every_stage_changes_no_metric(model):
    fields = {"strategy": "naive", "held_out_share": 0.4} | model
    rare, always = (run(table(), look_back_every=each, **fields) for each in (0, 1))
    assert rare.metrics == always.metrics and rare.metrics["MRR-BWT"] != 0
    looks = [set(each.ranks.query("scored < trained")["trained"]) for each in (rare, always)]
    assert looks == [{5}, {3, 4, 5}]


def test_stages_can_be_periods_of_one_length():
    rows = table().query("not 40 <= time < 60")
    stages = build(rows, stage_length=20)[0].stages
    assert [each.start // 20 for each in stages] == [0, 1, 3, 4, 5, 6]
    assert set(run(rows, strategy="edgebank", stage_length=20).ranks["scored"]) == {2, 3, 4, 5, 6}
    with pytest.raises(InputError, match="leaves none of the 2 stages"):
        run(rows, stage_length=100)
    with pytest.raises(InputError, match=r"gives 1,\d+ stages, and the limit is 1,000"):
        run(table(edges=4000), stage_length=0.5)
