"""The first screen names the right method, and the page around it stays short."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scipy.stats import ttest_rel
from statsmodels.stats.multitest import multipletests

from cgl.evaluation.collapse import Collapse
from sweep.reporting import words
from sweep.reporting.figures.answer import _draw
from sweep.reporting.options import Options
from sweep.reporting.outcomes import outcomes
from sweep.reporting.publish import publish
from sweep.reporting.sections.answer import answer
from sweep.reporting.sections.names import display_names
from sweep.reporting.view import View
from sweep.storage.reader import Run, read_folders

pytestmark = pytest.mark.slow

#: By strategy, the ACC of four seeds. LwF is close to KAR, and naive training far below both.
SCORES = {
    "naive": [0.60, 0.62, 0.61, 0.63],
    "lwf": [0.83, 0.77, 0.82, 0.76],
    "kar": [0.80, 0.81, 0.82, 0.81],
    "majority": [0.50, 0.50, 0.50, 0.50],
    "no_graph": [0.90, 0.92, 0.91, 0.92],
}
COLLAPSED = 0.99  # a run with this score counts as collapsed


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    axes = {"edges": ["keep", "drop"], "strategy": ["naive", "lwf", "kar"]}
    fixed = {"stages": 2, "epochs": 1}
    return store(tmp_path_factory.mktemp("answer"), fixed, seeds=4, axes=axes, references=True)


def view_with(folder, by_edges, **changes):
    """The stored cells of these edge scenarios, with made-up scores."""

    def scored(run, cell):
        strategy = cell.labels["strategy"]
        score = by_edges[cell.labels["edges"]][strategy][run.seed]
        if score is None:
            return Run(run.seed)
        measures = Scored({"ACC": score}, Collapse(since=2 if score == COLLAPSED else None))
        row = run.row | {"train_seconds": {"kar": 3.0, "lwf": 2.0}.get(strategy, 1.0)}
        return replace(run, row=row | changes.get(strategy, {}), measures=measures)

    stored = read_folders([folder])
    cells = [
        replace(cell, runs=[scored(run, cell) for run in cell.runs], without_groups={})
        for cell in stored.cells
        if cell.labels["edges"] in by_edges
    ]
    return View.of(replace(stored, cells=cells), Options())


class Scored:
    one_class_tested = False

    def __init__(self, metrics, collapse):
        self.metrics, self.collapse = metrics, collapse


def answered(view):
    with words.naming(display_names(view)):
        section = answer(view)
    return section.paragraphs[0], section.tables[0]


def test_one_comparison_names_the_best_what_is_near_it_and_a_better_reference(folder):
    text, table = answered(view_with(folder, {"keep": SCORES}))
    pairs = [("kar", "naive"), ("kar", "lwf"), ("lwf", "naive")]
    p = multipletests([ttest_rel(SCORES[a], SCORES[b]).pvalue for a, b in pairs], method="holm")[1]
    assert p[0] < 0.05 < p[1]
    assert "KAR has the best mean ACC, 81.0 [79.7, 82.3]." in text
    assert "cannot tell LwF from it" in text and "significantly better than Naive" in text
    assert "KAR trains for 3.00 s" in text and "is LwF, with 2.00 s" in text
    assert "has 91.2, which is significantly better" in text

    rows = table.data.set_index("strategy")
    assert rows["Verdict"].tolist() == ["lower", "undecided", "", "lower", "higher"]
    for name in SCORES.keys() - {"kar"}:
        expected = 100 * np.array(ttest_rel(SCORES[name], SCORES["kar"]).confidence_interval())
        found = rows.loc[name, ["Minus the best ci_low", "Minus the best ci_high"]].tolist()
        assert found == pytest.approx(expected)
    assert [any(entry.bold for entry in row) for row in table.rows] == [0, 0, 1, 0, 0]
    assert list(map(table.is_reference, table.rows)) == [0, 0, 0, 1, 1]


def test_a_method_that_wins_with_and_without_a_leak_is_named_once(folder, monkeypatch):
    leaks = property(lambda cell: ["a leak"] * (cell.labels["edges"] == "keep"))
    monkeypatch.setattr("sweep.storage.reader.CellResult.leaks", leaks)
    text, _ = answered(view_with(folder, {"keep": SCORES, "drop": SCORES}))
    assert "by mean ACC, KAR wins 2 (1 with a LEAK)." in text


def test_several_comparisons_are_counted_and_never_averaged(folder):
    dropped = SCORES | {"naive": [0.97, 0.96, 0.98, 0.97]}
    text, table = answered(view_with(folder, {"keep": SCORES, "drop": dropped}))
    assert "KAR wins 1 and Naive wins 1" in text
    assert "better than all other ranked strategies in 1 of them" in text
    assert "is significantly better in 1 comparison and is significantly worse in 1" in text
    assert table.data["The best Better than"].tolist() == ["1 of 2", "2 of 2"]
    assert table.data["The best ACC ↑ mean"].tolist() == pytest.approx([81, 97])


def test_methods_with_different_test_samples_have_no_best(folder):
    text, table = answered(view_with(folder, {"keep": SCORES}, kar={"test_digest": "another"}))
    assert text == "There is no best, since the strategies were tested on different samples."
    assert not any(entry.bold for row in table.rows for entry in row)


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        (
            {"lwf": SCORES["kar"]},
            "LwF has the best mean ACC, 81.0 [79.7, 82.3], in a tie with KAR.",
        ),
        ({"lwf": [COLLAPSED] * 4}, "kept LwF out of the ranking"),
        ({"lwf": [None] * 4, "naive": [None] * 4}, "There is no best, since results are missing."),
        ({"kar": [0.85, None, None, None]}, "too few seeds to test it against Naive and LwF"),
        ({"no_graph": [COLLAPSED] * 4}, "has 99.0‡, which cannot be tested"),
        (
            {"kar": [0.70, 0.71, 0.72, 1.0], "lwf": [0.75, 0.76, 0.771, None]},
            "it is significantly worse than LwF",
        ),
    ],
)
def test_the_words_claim_no_more_than_the_tests_show(folder, scores, said):
    assert said in answered(view_with(folder, {"keep": SCORES | scores}))[0]


def test_the_figure_has_each_mean_and_interval_in_its_row(folder):
    view = view_with(folder, {"keep": SCORES})
    (panel,) = _draw(view, view.groups, outcomes(view)).axes
    for row, scores in enumerate(SCORES.values()):
        bar, point = (line for line in panel.lines if set(line.get_ydata()) == {row})
        half = 3.182446 * np.std(scores, ddof=1) / 2  # Student's t with three degrees of freedom
        assert point.get_xdata() == pytest.approx([100 * np.mean(scores)])
        assert bar.get_xdata() == pytest.approx(100 * (np.mean(scores) + np.array([-half, half])))
        assert (point.get_marker() == "D") == (row == 2)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_answer_fits_a_laptops_screen_and_few_tables_are_open(folder):
    publish([folder], Options())
    with sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto((folder / "report/index.html").as_uri())
        for kind in ("table", "img"):
            box = page.locator(f"#first-screen {kind}").bounding_box()  # fails unless there is one
            assert box["y"] + box["height"] < 768 and box["x"] + box["width"] < 1366
        assert 1 < page.locator("table:visible").count() <= 6 < page.locator("table").count()
        assert page.locator("#acc tr.reference").count() == 4
        assert not page.locator("#cost").is_visible()
        page.get_by_text("What does each method cost?").click()
        assert page.locator("#cost").is_visible()
