"""The generated reference is current and complete."""

import re
import subprocess
import sys
from fnmatch import fnmatch

import pytest

from cgl import strategies
from scripts import write_reference
from scripts.reference.docstrings import entries
from sweep import reporting
from sweep.config.grid import Grid
from sweep.config.presentation import FigureSpec, TableSpec
from sweep.reporting import figures, sections
from sweep.reporting.sections.references import papers
from tests.manual.blocks import ROOT


def test_the_reference_is_what_the_code_says():
    for path, text in write_reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run python scripts/write_reference.py"


def test_every_key_that_a_file_can_give_has_a_meaning():
    given_by_no_user = {"revision", "defaults", "field_defaults", "notes"}
    given_by_no_user |= {"strengths", "narrow", "effort"}
    for kind in (Grid, TableSpec, FigureSpec):
        assert entries(kind, "Keys").keys() == kind.model_fields.keys() - given_by_no_user


@pytest.mark.parametrize("name", ["nodes", "phishing"])
def test_every_file_of_a_recorded_report_is_listed(name):
    def names(owner, heading):
        return [each for listed in entries(owner, heading) for each in listed.split(", ")]

    patterns = [each for each in names(reporting, "Files") if "*" not in each]
    patterns += [f"tables/{each}.*" for each in names(sections, "Tables")]
    patterns += [f"figures/{each}.*" for each in names(figures, "Figures")]
    recorded = (ROOT / f"tests/safety_net/report-{name}.txt").read_text(encoding="utf-8")
    files = recorded.partition("# Results")[0].split()
    assert len(files) > 50
    assert [file for file in files if not any(fnmatch(file, each) for each in patterns)] == []


def test_a_docstring_names_the_paper_that_the_report_cites():
    cited = {value: paper for paper in papers().values() for value in paper.cited_for}
    named = {n: " ".join(each.__doc__.split()) for n, each in strategies.known().items()}
    named = {name: text for name, text in named.items() if text.startswith('From "')}
    assert len(named) > 10
    for name, text in named.items():
        paper = cited[f"strategy = {name}"]
        title, author, year = re.match(r'From "(.*?)" \(([\w-]+).*?(\d{4})\)', text).groups()
        assert paper.title.lower().startswith(title.lower())
        assert paper.authors[0].startswith(author) and paper.year == int(year)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["run", "report", "describe", "status", "predict", "check"])
def test_help_imports_no_heavy_library(name):
    words = [sys.executable, "-X", "importtime", "-m", f"sweep.{name}", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "argparse" in done.stderr and not re.search(r"\b(numpy|pandas|pydantic)\b", done.stderr)
