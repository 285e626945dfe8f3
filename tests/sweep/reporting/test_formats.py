"""Users' text stays text, and the files open in the programs that they are meant for."""

import csv
import html
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from sweep.reporting.formats.latex import escape
from sweep.reporting.options import Options
from sweep.reporting.publish import publish

pytestmark = pytest.mark.slow

NAMES = ["=1+1", r"a_b%c&d#e\f{g}", "<b>x</b>|y", "[z]*$w$*--~^", "../../up", "_é"]
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs TeX Live and Poppler",
)


@pytest.fixture(scope="module")
def awkward(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    variants = {name: {"lr": 0.01 * number} for number, name in enumerate(NAMES, 1)}
    store(folder, name=r"<script>\end{document}", variants=variants)
    publish([folder], Options(columns=["variant"], compare="gnn"), folder / "across")
    publish([folder], Options())
    return folder


def compiled(folder, name, tmp_path):
    line = ["pdflatex", "-halt-on-error", f"-output-directory={tmp_path}", f"{name}.tex"]
    done = subprocess.run(line, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-2000:]
    text = subprocess.run(["pdftotext", tmp_path / f"{name}.pdf", "-"], capture_output=True)
    return log, text.stdout.decode()


@needs_latex
def test_the_latex_compiles_fits_the_page_and_holds_everything(swept, tmp_path):
    report = swept[0] / "report"
    log, text = compiled(report, "report", tmp_path)
    assert not re.findall("Overfull|Float too large|Missing character", log)
    for folder, kind, word in (("tables", "tex", "Table"), ("figures", "pdf", "Figure")):
        count = len(list((report / folder).glob(f"*.{kind}")))
        assert max(map(int, re.findall(rf"{word} (\d+):", text))) == count


@needs_latex
@pytest.mark.parametrize("layout", ["report", "across"])
def test_names_in_latex(awkward, tmp_path, layout):
    _, text = compiled(awkward / layout, "report", tmp_path)
    assert all(name in text for name in NAMES)


@needs_latex
def test_any_character_compiles(tmp_path):
    body = "\n\n".join(
        escape(chr(code)) for code in [*range(0x500), *range(0x2000, 0x2300), 0x4E2D]
    )
    head = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern}\begin{document}"
    (tmp_path / "all.tex").write_text(head + body + r"\end{document}")
    assert "[U+4E2D]" in compiled(tmp_path, "all", tmp_path)[1]


@pytest.mark.parametrize("layout", ["report", "across"])
def test_names_in_markdown(awkward, layout):
    source = (awkward / layout / "tables/acc.md").read_text(encoding="utf-8")
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source)
    places = re.findall(r"<t[dh][^>]*>([^<]*)</t[dh]>", rendered)
    assert set(NAMES) <= set(map(html.unescape, places))


def test_no_csv_holds_a_formula_and_all_say_synthetic(awkward):
    seen = set()
    for path in awkward.rglob("*.csv"):
        rows = list(csv.reader(path.read_text(encoding="utf-8").splitlines()))
        assert rows[1][rows[0].index("synthetic")] == "True"
        seen |= {place for row in rows for place in row}
    assert {"'=1+1", *NAMES[1:]} <= seen
    assert not [each for each in seen if re.match(r"[=+@]|-\D", each)]


def test_figures_are_vector_and_stay_in_their_folder(awkward):
    figures = list((awkward / "across").rglob("*.pdf"))
    assert len(figures) == 1 + 5 * len(NAMES)
    for path in figures:
        assert re.fullmatch(r"figures/[a-z0-9-]+\.pdf", str(path.relative_to(awkward / "across")))
        assert b"/Subtype /Image" not in path.read_bytes()
        assert path.with_suffix(".png").exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_loads_alone_and_without_error(swept, awkward):
    with sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        for report in (swept[0] / "report", awkward / "report"):
            page, events = browser.new_page(), []
            for kind in ("console", "pageerror", "request"):
                page.on(kind, lambda event, events=events: events.append(event))
            page.goto((report / "index.html").as_uri())
            assert [event.url for event in events] == [page.url]
            assert page.locator("table").count() == len(list(report.glob("tables/*.md")))
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert widths == [2100] + [1020] * (len(list(report.glob("figures/*.png"))) - 1)
            links = page.evaluate("[...document.querySelectorAll('.files a')].map(a => a.text)")
            assert "acc.csv" in links
            assert set(links) <= {path.name for path in report.rglob("*")}
        assert set(NAMES) <= set(page.locator("#acc th").all_text_contents())
        assert page.locator("script").count() == 0
