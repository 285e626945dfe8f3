"""The commands and programs of the README and the manual work."""

import argparse
import os
import re
import runpy
import shlex
import subprocess
import sys
from functools import cache

import pytest

from scripts.reference.commands import parser_of
from search_spaces import built_in
from sweep.config.grid_files import load_grid, read_changes
from tests.commands import inline
from tests.manual.blocks import CGL_SWEEP, NOT_RUN, PAGES, ROOT, missing_outputs, steps, text_of
from tests.manual.stand_ins import write_grown, write_stand_ins

#: The pages whose files each page goes on with.
NEEDS = {
    **{page: ["your-data"] for page in ("grids", "future", "python", "clusters")},
    "results": ["first-sweep"],
    "tables": ["first-sweep", "grids"],
    "predict": ["grids", "links"],
}
#: Each sweep is cut down by these, as far as its own command does not set them.
SMALL = "epochs=2 seeds=2 lr=0.005"
_TWO_ROWS = "strategy=naive,kar gnn=gcn references=false"
SMALLER = {
    "quick": _TWO_ROWS,
    "paper": f"{_TWO_ROWS} edges=keep",
    "deploy": f"{_TWO_ROWS} variant='first day'",
    "ccc": f"{_TWO_ROWS} budget=1",
    "class-il": "strategy=naive,replay edges=keep budget=1 width=8",
    "links": "strategy=naive,kar references=false",
    "graphs": "strategy=naive,multi_task budget=1",
    "dyglib": "variant=history,recency",
    "width.toml": "budget=1",
    "ablation.toml": "references=false",
}
CLUSTER = """
import os, sys
from sweep.execution.cluster import connect
with connect(None):
    import ray
    print(ray.get_runtime_context().gcs_address, os.environ["RAY_AUTH_TOKEN_PATH"], flush=True)
    sys.stdin.read()
"""


def commands():
    return [step for page in PAGES for step in steps(text_of(page)) if step.kind == "command"]


@pytest.mark.parametrize(
    "block",
    [
        "```sh\nrm -r results\n```",
        "```bash\ncgl-sweep status first\n```",
        "```text\npip install .\n```",
        "```toml\nseeds = 3\n```",
        '```toml title="unused.toml"\nseeds = 3\n```',
        "    cgl-sweep status first",
    ],
)
def test_a_block_that_no_test_would_run_is_refused(block):
    with pytest.raises(ValueError, match=r"no test runs|nothing that a test runs"):
        steps(block)


def test_every_reason_not_to_run_a_command_is_still_needed():
    texts = [step.text for step in commands()]
    assert [start for start in NOT_RUN if not any(t.startswith(start) for t in texts)] == []


def test_the_pages_install_the_torch_that_ci_does():
    pins = {word for step in commands() for word in step.words if word.startswith("torch==")}
    assert pins == set(re.findall(r"torch==\S+", (ROOT / ".ci/run").read_text()))


def test_every_command_has_options_and_fields_that_exist(monkeypatch):
    monkeypatch.chdir(ROOT)
    lines = [" ".join(step.words) for step in commands()]
    lines = [line.replace("scripts/slurm.sh", "cgl-sweep run") for line in lines]
    ours = [line.partition("cgl-sweep ")[2].split() for line in lines if "cgl-sweep " in line]
    for name, *arguments in ours:
        given = parser_of(name).parse_args(arguments)
        if name == "run" and given.grid in built_in():
            assert load_grid(given.grid, read_changes(given.set), given.plugin).cells
    assert len(ours) > 25


@pytest.mark.slow
def test_every_benchmark_has_options_that_exist(monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser)
        sys.exit(0)

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    for step in commands():
        if step.text.startswith("python -m scripts.benchmark"):
            monkeypatch.setattr(sys, "argv", step.words[2:])
            with pytest.raises(SystemExit) as end:
                runpy.run_module("scripts.benchmark", run_name="__main__")
            assert end.value.code == 0, step.text


def cut_down(arguments):
    """A results folder goes on as it began, so it needs no cutting."""
    given = parser_of("run").parse_args(arguments)
    if given.grid not in built_in() and not given.grid.endswith(".toml"):
        return arguments
    own = read_changes(given.set).keys() | ({"seeds"} if given.seeds else set())
    cuts = shlex.split(f"{SMALL} {SMALLER[given.grid]}")
    return [*arguments, *(f"--set={cut}" for cut in cuts if cut.partition("=")[0] not in own)]


@pytest.fixture(scope="module")
def cluster():
    """The address of one Ray for the pages' sweeps, and the environment that joins it."""
    env = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], env=env, **pipes) as process:
        address, token = process.stdout.readline().split()
        yield address, env | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": token}


@pytest.fixture(scope="module")
def follow(tmp_path_factory, cluster):
    """Takes the steps of a page, once, in a folder that all pages share. Returns that folder."""
    write_stand_ins(home := tmp_path_factory.mktemp("manual"))
    address, joining = cluster

    def call(*line, env=None):
        return subprocess.run(line, cwd=home, env=env, capture_output=True, text=True, timeout=600)

    def run(step):
        if step.kind == "program":
            return call(sys.executable, "-c", step.text)
        _, name, *arguments = [address if word == "HEAD:6379" else word for word in step.words]
        if name != "run":
            return inline(name, *arguments, cwd=home)
        if arguments == ["--grid", "quick"]:  # the README's sweep starts a Ray of its own
            return call(*CGL_SWEEP, name, *cut_down(arguments))
        return call(*CGL_SWEEP, name, "--address", address, *cut_down(arguments), env=joining)

    @cache
    def follow(page):
        for earlier in NEEDS.get(page, ()):
            follow(earlier)
        if page == "predict":
            write_grown(home)
        for step in steps(text_of(page)):
            if step.kind == "file":
                (home / step.name).write_text(step.text, encoding="utf-8")
            elif step.is_run:
                done = run(step)
                assert done.returncode == 0, f"{step.text}\n{done.stdout}\n{done.stderr}"
        return home

    return follow


def has_steps_to_run(page):
    """test_walkthrough.py follows its page word for word."""
    return page != "walkthrough" and any(step.is_run for step in steps(text_of(page)))


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("page", list(filter(has_steps_to_run, PAGES)))
def test_a_page_can_be_followed(page, follow):
    assert missing_outputs(page, follow(page)) == []
