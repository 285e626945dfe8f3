"""Graphs with two sides, with no direction, and with a hub, against plain Python."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from cgl.benchmarks.links.benchmark import LinkBenchmark
from cgl.settings import parse_settings
from cgl.tasks.dataset import Scope
from cgl.tasks.link.ranking import Ranker
from cgl.training.loop import run_sequence
from tests.benchmarks.links.streams import EACH_MODEL, FIELDS, plain_stages, run, table


def ratings(seed=0, rows=600):
    """Pure noise: 60 users and 12 items, each numbered from 0."""
    random = np.random.default_rng(seed)
    columns = {"userId": random.integers(60, size=rows), "movieId": random.integers(12, size=rows)}
    return pd.DataFrame(columns).assign(timestamp=np.arange(rows))


def prepared(rows, seed=0, direction=None, **fields):
    data = LinkBenchmark.load(sweep.Data(rows, direction=direction))
    chosen = parse_settings(FIELDS | fields)
    return LinkBenchmark(data).build(chosen.benchmark.fields, "new", seed), chosen


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(0, 5))
def test_rivals_and_negatives_are_items_that_the_user_does_not_take(seed, sample):
    dataset, _ = prepared(ratings(seed), seed, negatives_per_target=200)
    is_item = dataset.timeline.is_target
    assert (len(is_item), is_item.sum()) == (72, 12)
    for stage in dataset.stages[1:]:
        sources, offered = np.unique(stage.ends[0]), dataset.offered(stage.number, Scope("new"))
        owner, nodes = Ranker(stage, sample, seed).random_rivals(sources)
        for place, user in enumerate(sources):
            taken = stage.ends[1, stage.ends[0] == user]
            legal = set(np.flatnonzero(is_item[: stage.size])) - set(taken)
            drawn = nodes[owner == place]
            assert set(drawn) <= legal and len(set(drawn)) == min(sample or 99, len(legal))
            negatives = offered.targets[(offered.sources == user) & (offered.y == 0)]
            assert set(negatives) in (legal, set())  # none if all its targets are held out


def test_on_noise_with_two_sides_a_degree_is_no_better_than_chance():
    found = run(ratings(rows=1200), strategy="popularity").metrics
    assert found["ROC-AUC"] == pytest.approx(0.5, abs=0.05)


@EACH_MODEL
def test_with_no_direction_the_order_of_the_ends_changes_nothing_and_no_edge_is_a_negative(model):
    rows = table()
    flipped, some = rows.copy(), np.random.default_rng(0).random(len(rows)) < 0.5
    flipped.loc[some, ["source", "target"]] = rows.loc[some, ["target", "source"]].to_numpy()
    fields = {"strategy": "naive", "negatives_per_target": 30} | model
    one, other = (prepared(each, direction="undirected", **fields) for each in (rows, flipped))
    pd.testing.assert_frame_equal(*(run_sequence(*each, 0).ranks for each in (one, other)))
    names = one[0].timeline.names
    for number, _, _, targets in plain_stages(rows):
        offered = one[0].offered(number, Scope("new"))
        pairs = zip(names[offered.sources], names[offered.targets], strict=True)
        assert [(u, v) in targets or (v, u) in targets for u, v in pairs] == [*offered.y]


@EACH_MODEL
def test_a_hub_that_links_to_every_node_is_left_out_of_the_metrics(model):
    rows = table()
    nodes = pd.concat([rows["source"], rows["target"]]).unique()
    spokes = pd.DataFrame({"source": "hub", "target": nodes, "time": rows["time"].max()})
    first = pd.DataFrame({"source": ["hub"], "target": rows["source"][:1], "time": 0})
    rows = pd.concat([first, rows, spokes])
    result = run(rows, strategy="naive", **model)
    ahead = result.ranks.query("split == 'test' and scored > trained")
    assert (ahead["rank"].isna() == (ahead["source"] == "hub")).all() and ahead["rank"].hasnans
    for metric, own in (("MRR", ahead), ("new-MRR", ahead[~ahead["repeated"]])):
        expected = (1 / own["rank"]).groupby(own["scored"]).mean().mean()
        assert result.metrics[metric] == pytest.approx(expected)
    benchmark = LinkBenchmark(LinkBenchmark.load(sweep.Data(rows)))
    notes = benchmark.notes(parse_settings(FIELDS).benchmark.fields, "new")
    assert any(note.startswith(f"{ahead['rank'].isna().sum()} targets have a") for note in notes)
