"""TWP's table beside ours, with verdicts. A small synthetic graph stands in under its counts."""

from dataclasses import replace

import pytest
from scipy.stats import ttest_ind_from_stats

import sweep
from sweep.config.grid_files import load_grid
from sweep.reporting.options import Options
from sweep.reporting.published import published_papers
from sweep.reporting.sections.methods import methods
from sweep.reporting.sections.published import published
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.benchmarks.classes.graphs import small_graph

PAPER = published_papers()["twp"]
GRID = load_grid("twp-amazon", {})


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    fixed = GRID.fixed | {"stages": None, "train_count": 90, "val_count": 60, "engine": "torch"}
    axes = {"strategy": ["naive", "joint", "cumulative"]}
    return store(tmp_path_factory.mktemp("twp"), fixed, small_graph(), axes=axes)


def tables_of(folder, **data):
    stored = read_folders([folder])
    datasets = {name: each.model_copy(update=data) for name, each in stored.datasets.items()}
    manifests = {folder: stored.manifest.model_copy(update={"datasets": datasets})}
    sections = published(View.of(replace(stored, manifests=manifests), Options()))
    return [table for section in sections for table in section.tables]


def test_the_grid_has_the_papers_rows_and_design():
    (table,) = PAPER.tables
    assert [cell.labels["strategy"] for cell in GRID.cells] == table.levels("strategy")
    for cell in GRID.cells:
        active = cell.settings({}).active
        assert table.only.items() <= active.items() and not cell.space
        assert all(active.get(name, theirs) == theirs for name, theirs in PAPER.design.items())


@pytest.mark.slow
def test_a_cell_agrees_where_welchs_statistic_is_at_most_two(folder):
    counts = PAPER.datasets["Amazon Computers"].counts
    (table,) = tables_of(folder, counts=counts, synthetic=False)
    rows, runs = table.data.set_index("strategy"), sweep.load(folder).runs.set_index("strategy")
    verdicts = rows.filter(like="verdict").set_axis(["ACC", "BWT"], axis=1)
    for (strategy, metric), verdict in verdicts.drop("cumulative").stack().items():
        ours, theirs = 100 * runs.loc[strategy, metric], PAPER.tables[0].figures[strategy, metric]
        t, _ = ttest_ind_from_stats(ours.mean(), ours.std(), 2, *theirs, 5, equal_var=False)
        assert verdict == ("agrees" if abs(t) <= 2 else "differs")
    assert set(verdicts.drop("cumulative").stack()) == {"agrees", "differs"}
    assert verdicts.loc["cumulative"].isna().all()
    assert "-0.02 ± 0.1" in [entry.text for entry in table.rows[1]]
    assert "counts 5 runs" in table.caption and "in train_count, val_count and" in table.caption
    assert not tables_of(folder)  # other data get no verdict


@pytest.mark.slow
def test_the_methods_give_the_counts_and_no_shares(folder):
    text, *_ = methods(View.of(read_folders([folder]), Options())).paragraphs
    assert "90 training and 60 validation nodes" in text and "for validation" not in text
