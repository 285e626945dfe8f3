"""The blocks of code in the README and the manual, as steps that a test can take."""

import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
#: By their names without `.md`.
PAGES = {"README": ROOT / "README.md"} | {
    path.relative_to(ROOT / "docs").with_suffix("").as_posix(): path
    for path in sorted(ROOT.glob("docs/**/*.md"))
}
CGL_SWEEP = sys.executable, "-c", "from sweep.command import main; main()"
_CI = "it needs the package index; .ci/run sets up in the same way"
#: By how they begin, the commands that no test runs, each with the reason.
NOT_RUN = {
    "python3 -m venv": _CI,
    ". .venv/bin/activate": _CI,
    "pip install": _CI,
    "python -m pytest": "it runs these tests",
    "sbatch": "it needs Slurm",
    "ray job submit": "it needs a cluster's paths; test_cluster.py submits a job of this form",
    "cgl-sweep check --device cuda": "it needs a GPU; `pytest -m gpu` runs the same check",
    "python -m scripts.benchmark": "it times for minutes; test_speed_benchmarks.py runs its parts",
}


class Step(NamedTuple):
    """A shell command, a Python program, or a file to save."""

    kind: str  # "command", "program" or "file"
    text: str
    name: str = ""  # of a file

    @property
    def words(self):
        return shlex.split(self.text, comments=True)

    @property
    def is_run(self):
        return self.kind != "command" or not self.text.startswith(tuple(NOT_RUN))


def steps(markdown):
    """Raises `ValueError` for a block that no test would run."""
    found = []
    for block in MarkdownIt().parse(markdown):
        if block.type not in ("fence", "code_block"):
            continue
        if title := re.fullmatch(r'\w+ title="(.+)"', block.info):
            found.append(Step("file", block.content, title[1]))
        elif block.info == "python":
            found.append(Step("program", block.content))
        elif block.info == "sh":
            lines = re.split(r"\n|&&", block.content.replace("\\\n", ""))
            commands = (line.strip().removeprefix(".venv/bin/") for line in lines)
            found += [Step("command", each) for each in commands if each and each[0] != "#"]
        elif not (block.info == "text" and "─►" in block.content):  # a diagram
            raise ValueError(f"no test runs this block: {block.content}")
    for place, step in enumerate(found):
        if step.kind == "command" and step.is_run and step.words[0] != "cgl-sweep":
            raise ValueError(f"no test runs this command, and NOT_RUN lacks it: {step.text}")
        later = (each for each in found[place + 1 :] if each.is_run)
        if step.kind == "file" and not any(step.name in each.text for each in later):
            raise ValueError(f"nothing that a test runs uses the file {step.name}")
    return found


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def missing_outputs(page, home):
    """The files of a report that the page names, and that its commands did not write."""
    named = re.findall(r"`([\w/-]+/report/[^`]+)`", text_of(page))
    return [path for path in named if not (home / path).exists()]
