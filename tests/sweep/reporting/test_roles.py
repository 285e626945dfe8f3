"""Being a reference is a role in a table, apart from whether a row has a GNN."""

import shutil

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.config.grid import Grid
from sweep.config.grid_files import declarations, load_grid, read_changes
from sweep.reporting.build import build, files
from sweep.reporting.formats.text import terminal
from sweep.reporting.options import Options
from sweep.reporting.sections.across import across_settings
from sweep.reporting.sections.comparisons import comparisons
from sweep.reporting.sections.methods import methods
from sweep.reporting.sections.quality import main_results
from sweep.reporting.view import View
from sweep.storage.manifest import Manifest
from sweep.storage.reader import read_folders
from tests.commands import inline
from tests.plugins.test_plugins import plugin

pytestmark = pytest.mark.slow

CODE = """
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
class Mine(Strategy):
    name, centres = "mine", "all"
    class Fields(Fields):
        mine_trees: int = 10
    def make_estimator(self, seed):
        return ExtraTreesClassifier(self.settings.mine_trees, random_state=seed)
class Rule(Strategy):
    name = "rule"
    def fixed_logits(self, samples):
        return np.zeros((len(samples), 2))
"""
FIXED = {"stages": 3, "epochs": 1, "lr": 1e-6, "engine": "torch"}  # the GNNs learn nothing
AXES = {"strategy": ["naive", "mine"], "gnn": ["gcn", "gin"]}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return plugin(tmp_path_factory.mktemp("plugin"), CODE)


@pytest.fixture(scope="module")
def plugins(path):
    return declarations([str(path)], path.parent)


@pytest.fixture(scope="module")
def folder(store, plugins, tmp_path_factory):
    options = {"axes": AXES, "references": ["majority"], "plugins": plugins, "seeds": 3}
    return store(tmp_path_factory.mktemp("roles"), FIXED, **options)


def view_of(folder, **options):
    return View.of(read_folders([folder]), Options(**options))


def with_references(folder, copy, references):
    """A copy, as the same command with other references leaves it."""
    manifest = Manifest.read(shutil.copytree(folder, copy))
    manifest.grid = manifest.grid.changed(references=references)
    (copy / "manifest.json").write_text(manifest.model_dump_json())
    return copy


def bold_rows(view):
    table = main_results(view).tables[0]
    return {row[0].typed for row in table.rows if any(entry.bold for entry in row)}


@pytest.mark.parametrize(
    ("references", "expected"),
    [
        ("false", "rule no_graph"),
        ("true", "rule no_graph majority"),
        ("mine", "rule no_graph mine"),
        ("retraining,naive", "rule no_graph retraining naive"),
    ],
)
def test_which_rows_are_references(path, references, expected):
    changes = read_changes(["strategy=naive,mine,rule,no_graph", f"references={references}"])
    cells = load_grid("quick", changes, [str(path)]).cells
    found = {cell.labels["strategy"] for cell in cells if cell.is_reference}
    assert found == set(expected.split())
    assert {cell.labels["strategy"] for cell in cells} == found | {"naive", "mine"}


@pytest.mark.parametrize(
    ("references", "message"),
    [(["majorty"], "references: unknown strategy 'majorty'"), ([3], "a list of strategies")],
)
def test_bad_references_are_refused(references, message):
    with pytest.raises(sweep.InputError, match=message):
        Grid.parse({"references": references})


def test_a_plugins_estimator_wins_and_is_starred_under_each_gnn(folder):
    means = sweep.load(folder).runs.groupby(["gnn", "strategy"])["ACC"].mean().unstack()
    assert set(means.idxmax(axis=1)) == {"mine"}
    document = build(view_of(folder))
    starred = [line.split() for line in terminal(document).splitlines() if "*  " in line]
    assert [(row[0], "".join(row).count("*")) for row in starred] == [("mine", 2)]

    written = files(document)
    text = written["report.md"].decode()
    assert "No GNN is used for mine. The runs of mine are the same for every value of gnn." in text
    assert "We trained GCN and GIN under Naive, with" in text
    assert (
        r"For mine, each stage fitted a new estimator in place of a GNN, with mine\_trees" in text
    )
    assert {"figures/cost-keep-gin.png", "figures/losses-keep-gin.png"} <= written.keys()
    cost = next(each.data for each in document.tables if each.name == "cost")
    assert dict(cost.groupby("strategy")["Epochs"].count()) == {
        "naive": 2,
        "mine": 0,
        "majority": 0,
    }


def test_it_is_tested_as_a_method_and_has_no_part_in_the_effect_of_the_gnn(folder):
    sheets = comparisons(view_of(folder)).sheets
    pairs = sheets["comparisons"].query("metric == 'ACC' and gnn == 'gin'")
    expected = {("mine", "naive"), ("mine", "majority"), ("naive", "majority")}
    assert set(zip(pairs["first"], pairs["second"], strict=True)) == expected
    effects = sheets["effects"].query("metric == 'ACC'").set_index("axis")
    assert dict(effects["cells"]) == {"gnn": 1, "strategy": 2}
    means = sweep.load(folder).runs.groupby("strategy")["ACC"].mean()
    assert effects.loc["strategy", "mean"] == pytest.approx(means["mine"] - means["naive"])


def test_it_is_not_compared_with_itself_where_the_gnns_are_compared(folder):
    view = view_of(folder, compare="gnn")
    assert set(comparisons(view).sheets["comparisons"]["strategy"]) == {"naive"}
    assert "mine" not in bold_rows(view)


def test_runs_that_stand_under_several_gnns_do_not_narrow_the_interval_across_settings(folder):
    """Two copies of the same three runs tell no more than the runs do.

    One bootstrap draw in 27 takes the lowest run three times, which is more than 2.5% of them.
    """
    ranks = across_settings(view_of(folder)).tables[0].data.set_index("strategy")
    own = 100 * sweep.load(folder).runs.query("strategy == 'mine'")["ACC"]
    assert own.nunique() == 3
    found = ranks.loc["mine", ["Interquartile mean ci_low", "Interquartile mean ci_high"]]
    np.testing.assert_allclose(found.to_numpy(float), [own.min(), own.max()])


def test_a_named_reference_is_not_ranked_and_keeps_its_numbers(folder, tmp_path):
    named = with_references(folder, tmp_path / "named", ["majority", "mine"])
    assert "mine" in bold_rows(view_of(folder)) - bold_rows(view_of(named))
    pd.testing.assert_frame_equal(sweep.load(named).summary, sweep.load(folder).summary)
    with pytest.raises(sweep.InputError, match="mine is a reference row in one"):
        sweep.load(folder, named)


def test_a_reference_can_have_a_gnn(folder, tmp_path):
    view = view_of(with_references(folder, tmp_path / "named", ["naive"]))
    text = " ".join(methods(view).paragraphs)
    assert "The references are not ranked." in text and "GCN and GIN under Naive" in text
    assert view.levels["strategy"] == ["mine", "naive"]


def test_a_sweep_of_estimators_alone_searches_them_and_names_no_gnn(store, plugins, tmp_path):
    variants = {"one": {"mine_trees": 1}, "searched": {}}
    options = {"variants": variants, "search": {"mine_trees": [5, 10]}, "plugins": plugins}
    store(tmp_path, {"strategy": "mine", "stages": 2, "epochs": None}, **options)
    written = files(build(view_of(tmp_path)))
    text = written["report.md"].decode()
    assert "GNN: No GNN." in text and "GCN" not in text
    assert "**" in written["tables/acc.md"].decode().split("\n", 2)[2]


def test_a_dry_run_gives_it_a_column_of_its_own(path, data, tmp_path):
    changes = "strategy=naive,mine", "gnn=gcn,gin", "stages=2", "epochs=1", "engine=torch"
    options = [f"--set={each}" for each in changes]
    done = inline(
        "run", "--grid=quick", "--plugin", path, "--data", data, *options, "--dry-run", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    _, _, header, _, naive, mine, *_ = done.stdout.splitlines()
    assert header.split() == ["strategy", "gcn", "gin", "no", "GNN"]
    assert len(naive.split()) == 3 and len(mine.split()) == 2 and len(mine) == len(header)


def test_a_learner_that_ignores_the_gnn_is_one_setting_across_settings(store, tmp_path):
    axes = {"strategy": ["naive", "kar"], "learner": ["gnn", "nearest_mean"], "gnn": AXES["gnn"]}
    view = view_of(store(tmp_path, FIXED, axes=axes), compare="strategy")
    assert "Over 3 settings" in across_settings(view).tables[0].caption
