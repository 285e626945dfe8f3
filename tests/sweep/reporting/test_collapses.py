"""Runs that collapse to one class, written into a stored sweep so that each mark is known."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweep
from cgl.evaluation.collapse import Collapse
from cgl.evaluation.convergence import converged_spans
from cgl.evaluation.definitions import DEFINITIONS
from cgl.evaluation.metrics import stage_scores
from scripts.interval_coverage import SCORES, coverage
from sweep.reporting import words
from sweep.reporting.build import build, files
from sweep.reporting.collapses import COVERAGE
from sweep.reporting.figures.canvas import stacked
from sweep.reporting.formats.text import terminal
from sweep.reporting.inference import Estimate
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.parquet import SCHEMAS, part_path
from sweep.storage.reader import read_folders
from tests.sweep.reporting.recompute import recompute

pytestmark = pytest.mark.slow

#: By strategy and seed, the stages after which the model predicts one class.
STUCK = {("kar", 0): [2, 3, 4, 5], ("kar", 2): [3, 4, 5], ("naive", 1): [3], ("retraining", 0): [1]}
NOTE = "2 of 3 collapsed at stages 2 and 3"


def predictions(*stages):
    """From the labels and the predicted classes after each stage, as strings of digits."""
    return pd.DataFrame(
        {"trained": stage, "label": int(label), "predicted": int(predicted)}
        for stage, (labels, classes) in enumerate(stages, 1)
        for label, predicted in zip(labels, classes, strict=True)
    )


MIXED, ZEROS, ONES = "01" * 5, "0" * 10, "1" * 10


@pytest.mark.parametrize(
    ("stages", "second_class_from", "expected"),
    [
        ([(MIXED, MIXED), (MIXED, ZEROS), (MIXED, ONES)], 1, Collapse((2, 3), 2, 2)),
        ([(MIXED, ONES), (MIXED, MIXED), (MIXED, ONES)], 1, Collapse((1, 3), 3, 3)),
        ([(MIXED, ONES), (MIXED, MIXED)], 1, Collapse((1,))),  # slow to start
        ([(MIXED, MIXED), (MIXED, ONES), (MIXED, MIXED)], 1, Collapse((2,), None, 2)),
        ([(MIXED, "0" * 9 + "1")], 1, Collapse()),
        ([(ONES, ONES)], 1, Collapse()),  # one class is the right answer
        ([(MIXED, ZEROS), (MIXED, ZEROS)], 2, Collapse((2,), 2)),  # it knew no other at first
        ([("01", "00")], 1, Collapse()),  # too few samples to tell
    ],
)
def test_worked_examples(stages, second_class_from, expected):
    assert Collapse.of(predictions(*stages), {0: 1, 1: second_class_from}) == expected


def test_a_flat_curve_converges_only_where_the_model_is_sound():
    flat = np.full(8, 0.5)
    assert converged_spans(flat, 0.01, 2, Collapse()) == [(2, 8)]
    assert converged_spans(flat, 0.01, 2, Collapse((4,))) == [(2, 3), (6, 8)]
    assert converged_spans(flat, 0.01, 2, Collapse((8,), 8)) == []


@given(st.lists(st.floats(0, 1), min_size=2, max_size=5), st.sampled_from(list(DEFINITIONS)))
def test_a_printed_interval_is_the_possible_part_of_the_whole_one(shares, metric):
    least = -1 if metric in ("BWT", "MaxF", "FWT") else 0
    estimate = Estimate.of(least + (1 - least) * share for share in shares)
    for difference, limits in ((False, (least, 1)), (True, (least - 1, 1 - least))):
        printed = words.interval(estimate, metric, difference).strip("[]").split(", ")
        expected = 100 * np.clip(estimate.interval, *limits)
        assert list(map(float, printed)) == pytest.approx(expected, abs=0.05001)


def test_the_caution_quotes_the_simulation():
    for seeds, percent in COVERAGE.items():
        found = coverage(*SCORES["one run in five collapses"], seeds, 4000)
        assert 100 * found == pytest.approx(percent, abs=2.5)


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("collapsed")
    axes = {"strategy": ["naive", "kar", "retraining"]}
    store(folder, {"stages": 5, "test_share": 0.45}, axes=axes, seeds=3, references=True)
    random = np.random.default_rng(0)
    for trial in sweep.load(folder).runs.query("strategy in @axes['strategy']").itertuples():
        rows = pq.read_table(part_path(folder, "predictions", trial.trial)).to_pandas()
        rows["predicted"] = rows["label"].where(random.random(len(rows)) < 0.95, 1 - rows["label"])
        rows.loc[rows["trained"].isin(STUCK.get((trial.strategy, trial.seed), [])), "predicted"] = 0
        scores = stage_scores(rows.assign(loss=1.0), balanced=False).assign(trial=trial.trial)
        for name, frame in (("predictions", rows), ("scores", scores)):
            table = pa.Table.from_pandas(frame, SCHEMAS[name], preserve_index=False)
            pq.write_table(table, part_path(folder, name, trial.trial))
    return folder


@pytest.fixture(scope="module")
def view(folder):
    return View.of(read_folders([folder]), Options(epsilons=[0.5], ks=[2]))


@pytest.fixture(scope="module")
def document(view):
    return build(view)


def table_of(document, name):
    return next(table for table in document.tables if table.name == name)


def test_load_names_each_collapse(folder):
    results = sweep.load(folder)
    marked = results.runs.query("stages_collapsed > 0").fillna({"collapse_stage": 0})
    columns = ["strategy", "seed", "collapsed", "collapse_stage", "recovered", "stages_collapsed"]
    assert marked[columns].to_numpy().tolist() == [
        ["naive", 1, False, 0, True, 1],
        ["kar", 0, True, 2, False, 4],
        ["kar", 2, True, 3, False, 3],
        ["retraining", 0, False, 0, False, 1],
    ]
    notes = results.summary.query("metric == 'ACC'").set_index("strategy")["collapse_note"]
    assert notes[["kar", "naive", "retraining", "majority"]].tolist() == [
        NOTE,
        "1 of 3 recovered from stage 3",
        "none",
        "none",
    ]


def test_every_table_with_a_score_of_the_cell_tells_of_it(document):
    rest = {"leaks", "spans-acc", "spans-bwt"}  # no score, and one row for each seed
    assert {"acc", "cost", "pairs-fm", "effects-acc"} < {table.name for table in document.tables}
    for table in (each for each in document.tables if each.name not in rest):
        entries = [entry for row in table.rows for entry in row]
        assert any(NOTE in entry.note and "‡" in entry.marks for entry in entries), table.name
        assert "only 53% of the time at three seeds" in table.caption, table.name
        assert NOTE in table.data.to_csv(), table.name
    spans = table_of(document, "spans-acc").data.query("strategy == 'kar'")
    assert spans["Collapsed"].fillna("").tolist() == ["2 to 5", "", "3 to 5"]


def test_every_format_has_the_count_the_stages_and_the_median(document, folder):
    median = 100 * recompute(folder).query("strategy == 'kar'")["ACC"].median()
    written = {name: each.decode() for name, each in files(document).items() if "fig" not in name}
    for name in ("index.html", "report.md", "tables/acc.md"):
        assert f"{NOTE}; median {median:.1f}" in written[name], name
    for text in (written["tables/acc.tex"], terminal(document)):  # these break the note into lines
        assert re.search(rf"(?s)2 of 3 collapsed at stages.*2 and 3;.*median {median:.1f}", text)
    assert any("2 of the 15 runs" in warning for warning in document.warnings)


def test_a_figure_tells_of_it_with_and_without_its_caption(document, view):
    figures = document.figures
    assert len(figures) == 6
    assert all("a collapsed run predicts one class" in figure.caption for figure in figures)
    canvas, _ = stacked(view, view.groups[0], view.cells, [1])
    assert f"KAR‡: {NOTE}" in [text.get_text() for text in canvas.texts]


def test_its_spread_earns_no_dagger_and_its_calm_no_convergence(document):
    sheets = {name: each for section in document.sections for name, each in section.sheets.items()}
    pairs = sheets["comparisons"].query("metric == 'ACC' and 'kar' in first")
    assert pairs.query("second == 'naive'")["p_holm"].item() > 0.05  # its spread hides the gap
    for name in ("acc", "bwt", "fm"):
        (entry,) = (row[-1] for row in table_of(document, name).rows if row[-2].text == "KAR")
        assert (entry.bold, entry.marks) == (False, "‡")
    verdicts = sheets["convergence"].query("strategy == 'kar' and metric == 'ACC'")
    assert verdicts["converges"].tolist() == [False, True, False]


def test_an_interval_that_passes_100_is_cut_in_print_and_whole_in_the_data(document):
    table = table_of(document, "acc-intervals")
    (entry,) = (row[-1] for row in table.rows if row[-2].text == "KAR")
    assert entry.text.endswith(", 100.0]")
    assert table.data.query("strategy == 'kar'")["gcn ci_high"].item() > 100
