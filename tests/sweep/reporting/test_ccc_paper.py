"""The CCC paper's Table I beside ours. Small synthetic streams stand in under the paper's names."""

from dataclasses import replace

import pytest
from scipy import stats

import sweep
from sweep.reporting.document import Document, Marks
from sweep.reporting.formats.text import terminal
from sweep.reporting.options import Options
from sweep.reporting.sections.methods import methods
from sweep.reporting.sections.published import published
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.small_streams import BASE, small_stream

pytestmark = pytest.mark.slow

READINGS = ["new", "touched"]


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    axes = {"train_nodes": READINGS, "strategy": ["naive", "twp", "ccc"]}
    return store(tmp_path_factory.mktemp("ccc"), BASE, small_stream(), axes=axes, seeds=3)


def view_of(folder, grid="ccc-paper", notes=(), **data):
    """The sweep, as if its data had been these."""
    stored = read_folders([folder])
    datasets = {name: each.model_copy(update=data) for name, each in stored.datasets.items()}
    changes = {"datasets": datasets, "grid_name": grid, "notes": list(notes)}
    manifests = {folder: stored.manifest.model_copy(update=changes)}
    return View.of(replace(stored, manifests=manifests), Options())


def ccc_paper(view):
    (section,) = published(view)
    return section


def test_the_published_figures_stand_beside_each_reading(folder):
    notes = ["The data have no node features, so structural ones stand in."]
    section = ccc_paper(view_of(folder, name="DBLP", synthetic=False, notes=notes))
    table = section.tables[0]
    rows = table.data.set_index(["train_nodes", "strategy"])
    rows.columns = rows.columns.str.removeprefix("grid ")  # the name of the dataset
    ours = sweep.load(folder).runs.groupby(["train_nodes", "strategy"])["FM"].mean()
    assert rows["FM ↓ ours mean"].to_dict() == pytest.approx((100 * ours).to_dict())
    theirs = rows[["PM ↑ published mean", "FM ↓ published mean"]]
    for reading in READINGS:
        assert theirs.loc[reading, "ccc"].tolist() == [54.26, 4.90]
        assert theirs.loc[reading, "twp"].tolist() == [49.44, 7.06]
        assert theirs.loc[reading, "naive"].isna().all()
    assert "by its name alone" in table.caption
    assert "It has no node features" in table.caption
    printed = terminal(Document("", "", "", Marks("none", False), [], [section]), verbose=True)
    assert "54.26 ± 0.72" in printed
    assert "CCC − Naive" in printed


@pytest.mark.parametrize(
    ("data", "sentence"),
    [
        ({"name": "cora", "synthetic": False}, "The data set cora is not in the paper"),
        ({"name": "dblp"}, "The SYNTHETIC data are not in the paper"),
    ],
)
def test_other_data_get_no_published_figure_beside_them(folder, data, sentence):
    table = ccc_paper(view_of(folder, **data)).tables[0]
    assert sentence in table.caption
    assert "ours" not in " ".join(table.data.columns)
    assert not ccc_paper(view_of(folder, grid="mine", **data)).tables


def test_the_differences_are_paired_under_each_reading(folder):
    table = ccc_paper(view_of(folder)).tables[1].data
    assert len(table) == 2 * len(READINGS)
    runs = sweep.load(folder).runs.set_index(["train_nodes", "strategy", "seed"]).sort_index()
    for row in table.to_dict("records"):
        other = row["Contrast"].removeprefix("CCC − ").lower()
        for metric, heading in (("PM", "PM ↑"), ("FM", "FM ↓")):
            a, b = (100 * runs.loc[row["train_nodes"], name][metric] for name in ("ccc", other))
            found = [row[f"{heading} difference {name}"] for name in ("mean", "ci_low", "ci_high")]
            interval = stats.ttest_rel(a, b).confidence_interval()
            assert found == pytest.approx([(a - b).mean(), *interval])


def test_the_methods_name_the_readings_and_no_field_that_is_off(folder):
    text, *_ = methods(view_of(folder)).paragraphs
    assert "train_nodes = new or touched (by cell)" in text
    assert not [name for name in ("region_hops =", "clip_norm", "best_epoch") if name in text]


def test_the_methods_name_each_optional_field_that_is_on(store, tmp_path):
    fields = {
        "train_nodes": "region",
        "region_hops": 1,
        "ccc_update": "frozen",
        "standardise": True,
    }
    fields |= {"clip_norm": 2.5, "weight_decay": 0.01, "best_epoch": True, "patience": 3}
    store(tmp_path, BASE | fields | {"strategy": "ccc"}, small_stream(), limit=0)
    text, *_ = methods(view_of(tmp_path)).paragraphs
    for name, value in fields.items():
        assert f"{name} = {str(value).lower()}" in text
