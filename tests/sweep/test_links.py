"""A sweep of link prediction, from its search to its report."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import sweep
from cgl.benchmarks.links.reading import read_edges
from cgl.common.errors import InputError
from sweep.config.grid import Grid
from sweep.config.grid_files import load_grid
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from tests.benchmarks.links.streams import FIELDS, table
from tests.benchmarks.links.test_sides import ratings
from tests.commands import inline

pytestmark = pytest.mark.slow


RULES = ["edgebank", "recency", "popularity", "decayed_popularity", "common_neighbours"]


@pytest.fixture(scope="module", params=["gcn", "history"])
def gnn(request):
    return request.param


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory, gnn):
    fixed = FIELDS | {"search_stages": 3, "engine": "torch", "rivals": 9, "held_out_share": 0.3}
    fixed |= {"gnn": gnn}
    options = {"axes": {"strategy": ["naive", "kar"]}, "search": {"lr": [0.001, 0.03]}}
    data, home = read_edges(sweep.Data(table())), tmp_path_factory.mktemp("links")
    return store(home, fixed, data, references=True, **options)


def test_the_tables_follow_from_the_ranks_of_stages_that_no_search_saw(folder):
    results = sweep.load(folder)
    ranks, searched = results.ranks, results.trials.query("phase == 'search'")["trial"]
    assert set(ranks["scored"][ranks["trial"].isin(searched)]) == {2, 3}
    assert sorted(results.runs["strategy"]) == sorted(2 * ["naive", "kar", *RULES])
    for _, run in results.runs.iterrows():
        own = ranks[ranks["trial"] == run["trial"]].query("split == 'test' and scored > trained")
        by_stage = (1 / own["rank"]).groupby(own["scored"]).mean()
        assert by_stage.index.tolist() == [4, 5]
        assert run["MRR"] == pytest.approx(by_stage.mean(), abs=1e-6)
    assert ranks["rivals"].eq(9).all()


def test_the_report_gives_the_sample_and_says_when_a_rule_wins(folder, gnn):
    publish([folder], Options())
    text = (folder / "report/report.md").read_text("utf-8")
    means = sweep.load(folder).runs.groupby("strategy")["MRR"].mean()
    if gnn == "gcn":
        assert means.idxmax() == "recency"
        assert f"has the highest mean MRR: Recency ({100 * means.max():.1f})" in text
    else:
        assert means.idxmax() not in RULES and "has the highest mean MRR" not in text
    assert "Ties in the search go to the setting that was tried first." in text
    assert "ranked among 9 sampled rivals" in text
    assert "No held-out pair was trained on in an earlier stage." in text
    sheet = pd.read_csv(folder / "report/next-stages.csv").query("metric == 'MRR'")
    np.testing.assert_allclose(sheet.groupby("strategy")["mean"].mean(), means)


def test_intervals_cover_the_chance_in_the_targets_that_all_seeds_share(folder):
    results = sweep.load(folder)
    trials = results.runs.query("strategy == 'edgebank'")["trial"]
    ranks = results.ranks.query("split == 'test' and scored > trained")
    ranks = ranks[ranks["trial"].isin(trials)]
    group = pd.util.hash_array(ranks["source"].to_numpy(object)) % 10
    others = (ranks[group != each] for each in range(10))
    again = [(1 / each["rank"]).groupby(each["scored"]).mean().mean() for each in others]
    (row,) = results.summary.query("strategy == 'edgebank' and metric == 'MRR'").itertuples()
    assert row.sample_error == pytest.approx(3 * np.std(again), rel=1e-4) and row.sample_error > 0


def test_sampled_and_full_ranks_are_not_compared_and_own_tables_have_figures(store, tmp_path):
    variants = {"full": {"rivals": 0}, "wide": {"rivals": 0, "width": 16}, "few": {"rivals": 3}}
    fixed = FIELDS | {"strategy": "naive", "engine": "torch"}
    tables = {"main": {"row_axis": "variant", "baseline": "full", "metrics": ["MRR"]}}
    store(tmp_path, fixed, read_edges(sweep.Data(table())), variants=variants, tables=tables)
    publish([tmp_path], Options())
    report = tmp_path / "report"
    assert sweep.load(tmp_path).runs.groupby("variant")["MRR"].mean().idxmax() == "few"
    for name in ("mrr", "own-main"):
        lines = (report / f"tables/{name}.md").read_text("utf-8").splitlines()
        starred = [line.split("|")[1].strip() for line in lines if "| " in line and "**" in line]
        assert starred in (["full"], ["wide"])
    for name in ("comparisons", "effects"):
        assert set(pd.read_csv(report / f"{name}.csv")["first"]) == {"wide"}
    assert "on another scale" in (report / "tables/variants.md").read_text("utf-8")
    assert [path.name[:13] for path in report.glob("figures/own-*.png")] == ["own-main-next"]


def test_rows_of_one_grid_test_the_same_stages():
    def first_tested(strategies):
        grid = Grid.parse({"fixed": {"benchmark": "links"}, "axes": {"strategy": strategies}})
        return {next(cell.corners()).flat["search_stages"] + 1 for cell in grid.cells}

    assert first_tested(["edgebank", "popularity"]) == {4}
    assert first_tested(["edgebank", "naive"]) == {4}
    assert load_grid("links", {}).objective == "MRR"
    with pytest.raises(InputError, match="needs search_stages = 3"):
        _ = Grid.parse({"fixed": FIELDS, "search": {"lr": [0.1, 1]}}).cells


def test_a_rule_and_a_model_that_run_alone_are_tested_on_the_same_targets(gnn):
    fields, data = {"benchmark": "links", "stages": 5, "epochs": 1}, sweep.Data(table())
    fields |= {"gnn": gnn}
    rule, model = (
        sweep.run_sequence(fields | {"strategy": name}, data).ranks.query("split == 'test'")
        for name in ("edgebank", "naive")
    )
    columns = ["trained", "scored", "source", "target"]
    assert set(rule["scored"]) == {4, 5} and rule[columns].equals(model[columns])


def test_a_folder_of_rules_alone_from_format_5_keeps_the_stages_that_it_tested(store, tmp_path):
    fixed = {"benchmark": "links", "strategy": "edgebank", "epochs": None, "search_stages": 1}
    path = store(tmp_path, fixed, read_edges(sweep.Data(table()))) / "manifest.json"
    manifest = json.loads(path.read_text()) | {"format_version": 5}
    del manifest["grid"]["fixed"]["search_stages"]
    path.write_text(json.dumps(manifest))
    publish([tmp_path], Options())
    assert "those after the first 1 are tested" in (tmp_path / "report/report.md").read_text(
        "utf-8"
    )


def test_predict_lists_the_likeliest_nodes_that_are_no_neighbours_yet(folder, tmp_path):
    rows = table()
    rows.to_csv(path := tmp_path / "edges.csv", index=False)
    graph = nx.from_pandas_edgelist(rows)
    found = sweep.predict(folder, {"strategy": "common_neighbours"}, path, top=3)
    assert set(found["id"]) == set(graph)
    for node, own in found.groupby("id"):
        shared = {
            w: len(nx.common_neighbors(graph, node, w)) for w in nx.non_neighbors(graph, node)
        }
        assert own["mean"].tolist() == [shared[each] for each in own["neighbour"]]
        assert own["mean"].tolist() == sorted(shared.values(), reverse=True)[:3]
    options = "--cell", "strategy=kar", "--data", str(path), "--out", str(tmp_path / "new.csv")
    assert inline("predict", str(folder), *options).returncode == 0
    learnt = pd.read_csv(tmp_path / "new.csv")
    assert learnt["rank"].tolist() == [*range(1, 11)] * len(graph)
    assert (learnt.groupby("id")["mean"].diff().dropna() <= 0).all() and (learnt["std"] > 0).all()
    assert not any(map(graph.has_edge, learnt["id"], learnt["neighbour"]))
    with pytest.raises(InputError, match="--share needs a sweep that classifies the accounts"):
        sweep.predict(folder, {"strategy": "kar"}, path, share=0.1)


def test_predict_lists_items_for_users_where_there_are_two_sides(store, tmp_path):
    rows = ratings(rows=200).eval("movieId = movieId + 1000")
    rows.to_csv(path := tmp_path / "ratings.csv", index=False)
    fixed = FIELDS | {"strategy": "popularity", "epochs": None, "width": None}
    folder = store(tmp_path / "sweep", fixed, read_edges(sweep.Data(path)))
    found = sweep.predict(folder, {}, path, top=12)[["id", "neighbour"]].astype(int)
    every = {(user, item) for user in rows["userId"] for item in rows["movieId"]}
    taken = set(zip(rows["userId"], rows["movieId"], strict=True))
    assert set(found.itertuples(index=False)) == every - taken
