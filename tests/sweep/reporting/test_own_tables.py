"""`[tables.NAME]` and `[figures]`."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

import sweep
from sweep.config.grid import Grid
from sweep.config.presentation import load_presentation
from sweep.config.table_checks import check_in_grid
from sweep.reporting.build import build, files
from sweep.reporting.figures import stages
from sweep.reporting.formats.text import terminal
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.small_streams import small_stream

pytestmark = pytest.mark.slow

AXES = {"strategy": ["naive", "lwf", "kar"], "gnn": ["gcn", "gin"]}
TABLES = r"""
[figures]
titles = false
highlight = "kar"

[tables.main]
rows = ["kar", "lwf", "naive"]
across = "gnn"
columns = ["gin"]
metrics = ["ACC", "FWT"]
names = { naive = '<b>$5 & 100%_\input{x}', ACC = "Accuracy" }
latex_names = { kar = 'KAR & co ($\beta=2$)' }
digits = 2
spread = "interval"
baseline = "naive"
differences = ["kar"]
caption = "Ours #1"
label = "tab:ours"

[tables.both]
rows = ["naive", "kar", "ewc"]
metrics = ["ACC"]
sweeps = { Chain = { folder = "chain", where = { gnn = "gcn" } }, Stream = "stream" }
"""


@pytest.fixture(scope="module")
def made(store, tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    store(home / "chain", {"protocol": "strict", "epochs": 20}, seeds=3, axes=AXES)
    store(
        home / "stream", {"benchmark": "nodes"}, small_stream(), axes={"strategy": ["naive", "kar"]}
    )
    (home / "paper.toml").write_text(TABLES)
    tables, figures = load_presentation(home / "paper.toml")
    view = View.of(read_folders([home / "chain"]), Options(tables=tables, figures=figures))
    return home, view, build(view)


def table(document, name):
    return next(each for each in document.tables if each.name == name)


def test_rows_columns_digits_and_differences_are_as_asked(made):
    home, _, document = made
    main, runs = table(document, "own-main"), sweep.load(home / "chain").runs.query("gnn == 'gin'")
    assert [row[0].text[:3] for row in main.rows] == ["KAR", "LwF", "<b>", "KAR"]
    assert [[part.text for part in each] for each in main.header[1:]] == [
        ["GIN", "Accuracy"],
        ["GIN", "FWT ↑"],
    ]
    kar, naive = (100 * runs.query("strategy == @s")["ACC"].to_numpy() for s in ("kar", "naive"))
    assert main.rows[0][1].text.startswith(f"{kar.mean():.2f} [")
    low, high = stats.ttest_rel(kar, naive).confidence_interval()
    assert main.rows[3][1].text == f"{np.mean(kar - naive):+.2f} [{low:.2f}, {high:.2f}]"
    assert terminal(document).startswith("Ours #1")


def test_sweeps_of_different_benchmarks_stand_side_by_side(made):
    home, _, document = made
    both = table(document, "own-both")
    for name, where in (("Chain", "gnn == 'gcn'"), ("Stream", "seed >= 0")):
        runs = sweep.load(home / name.lower()).runs.query(where)
        means = 100 * runs.groupby("strategy")["ACC"].mean()[["naive", "kar"]]
        np.testing.assert_allclose(both.data[f"{name} ACC ↑ mean"][:2], means)
    assert [each.text for each in both.rows[2]] == ["EWC", "–", "–"]
    assert both.caption.count("Data: SYNTHETIC") == 2 and "n = 3 or 2 seeds" in both.caption


def test_plain_names_stay_text_and_only_latex_names_are_maths(made):
    written = {name: each.decode(errors="ignore") for name, each in files(made[2]).items()}
    tex = written["tables/own-main.tex"]
    assert r"KAR \& co ($\beta=2$)" in tex and r"\label{tab:ours}" in tex
    assert r"\input{x}" not in tex and r"\$5 \& 100\%" in tex
    assert "KAR &amp; co (β=2)" in written["index.html"] and "<b>$5" not in written["index.html"]
    assert "KAR \\& co (β=2)" in written["tables/acc.md"]  # the default tables have the names too


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_report_compiles(made, tmp_path):
    for name, content in files(made[2]).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    line = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "report.tex"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


def test_names_order_and_highlight_reach_the_figures(made, monkeypatch):
    drawn, draw = [], stages._by_stage
    monkeypatch.setattr(stages, "_by_stage", lambda *given: drawn.append(draw(*given)))
    build(made[1])
    for canvas in drawn:
        names = canvas.legends[0].get_texts()
        assert [each.get_text()[:3] for each in names] == ["KAR", "LwF", "<b>"]
        assert [each.get_parse_math() for each in names] == [True, False, False]
        assert [line.get_alpha() for line in canvas.axes[0].lines] == [None, 0.45, 0.45]
        assert canvas.texts[-1].get_text() == "SYNTHETIC data"
    assert len(drawn) == 3


def test_the_defaults_are_fit_for_a_paper(made):
    home, _, document = made
    other = build(View.of(read_folders([home / "stream"]), Options()))
    labels = [
        label
        for each in (document, other)
        for name, content in files(each).items()
        if name.endswith(".tex")
        for label in re.findall(r"\\label\{(.*?)\}", content.decode())
    ]
    assert len(labels) == len(set(labels)) > 50
    acc = table(document, "acc")
    assert len(acc.full_caption(document).split("‡")[0]) < 200
    assert acc.stubs == 1 and "Edges: keep." in acc.caption and "edges" in acc.data
    first = document.sections[0]
    assert (first.title, len(first.tables), len(first.figures)) == ("The answer", 1, 1)
    assert "ACC is the mean of R[T, j]" in " ".join(document.sections[-2].paragraphs)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, r"several cells fit one place.*where = \{ gnn"),
        ({"across": "gnn", "rows": ["karr"]}, "unknown strategy 'karr'"),
        ({"across": "gnns"}, "unknown axis 'gnns'"),
        ({"across": "gnn", "metrics": ["AUC"]}, "unknown metric 'AUC'"),
        ({"across": "gnn", "baseline": "ewc"}, "ewc is in baseline or differences, and is no row"),
        ({"across": "gnn", "names": {"karr": "K"}}, "unknown row, column or metric 'karr'"),
        ({"colums": []}, "tables.t: unknown field 'colums'"),
        ({"spread": "sd"}, "unknown spread 'sd'"),
        ({"label": "a}b"}, "a label may hold only"),
        ({"latex_names": {"kar": "$a"}}, "in pairs"),
        ({"latex_names": {"kar": r"$\input{x}$"}}, "cannot be set"),
        ({"latex_names": {"kar": "$5%$"}}, "cannot stand in the maths"),
        ({"sweeps": {"A": "a"}}, "belongs in a file"),
    ],
)
def test_a_bad_table_is_refused_before_training(given, message):
    with pytest.raises(sweep.InputError, match=message):
        check_in_grid(Grid.parse({"axes": AXES, "tables": {"t": given}}))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"highlight": "karr"}, "unknown method to highlight"),
        ({"sensitivity": ["gnn"]}, "unknown numeric field 'gnn'"),
        ({"sensitivity": ["width"]}, "neither an axis nor searched"),
        ({"sensitivity": ["lr:FWT"]}, "unknown metric 'FWT'"),
    ],
)
def test_a_bad_figure_is_refused_before_training(given, message):
    with pytest.raises(sweep.InputError, match=message):
        check_in_grid(Grid.parse({"axes": AXES, "search": {"lr": [0.1, 0.2]}, "figures": given}))
