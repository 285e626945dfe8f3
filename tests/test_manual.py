"""The manual's commands and code work, and its generated page is current."""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from cgl import strategies
from scripts import write_reference
from sweep.reporting.sections.references import papers
from tests.commands import inline

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"(?s)```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"))


def test_the_reference_is_what_the_code_says():
    found = write_reference.PAGE.read_text(encoding="utf-8")
    assert found == write_reference.page(), "run python scripts/write_reference.py"


def test_every_command_has_options_that_exist(monkeypatch):
    parse, count = argparse.ArgumentParser.parse_args, 0

    def parse_and_stop(parser):
        parse(parser)
        sys.exit(0)

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    for _, text in (block for page in PAGES for block in blocks(page)):
        for name, rest in re.findall(r"python -m sweep\.(\w+) (.*)", text):
            if "[" not in rest:  # a synopsis
                done, count = inline(name, *shlex.split(rest, comments=True)), count + 1
                assert done.returncode == 0, done.stderr
    assert count > 25


@pytest.mark.long
@pytest.mark.parametrize("name", ["first-sweep", "your-data", "python"])
def test_a_page_can_be_followed_word_for_word(name, tmp_path):
    page = ROOT / f"docs/{name}.md"
    for kind, text in blocks(page)[: 1 if name == "python" else None]:
        words = shlex.split(text)[1:] if kind == "sh" else ["-c", text]
        done = subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
    for path in re.findall(r"`(first/[^`]+)`", page.read_text(encoding="utf-8")):
        assert (tmp_path / path).exists(), path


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
