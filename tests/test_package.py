"""The command `cgl-sweep`, the version, and what `pip install` gives."""

import json
import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import yaml

import sweep
from sweep import cli, command
from tests.commands import inline

ROOT = Path(__file__).parents[1]
PACKAGES = ("cgl", "sweep", "search_spaces")


@pytest.fixture
def called(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["/somewhere/bin/cgl-sweep", *map(str, arguments)])
        monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
        with pytest.raises(SystemExit) as end:
            command.main()
        return subprocess.CompletedProcess(arguments, end.value.code, *capsys.readouterr())

    return call


def test_the_command_the_citation_and_the_changelog_name_one_version(called):
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    released = re.findall(r"(?m)^## (\d.*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"))
    assert called("--version").stdout == f"cgl-sweep {sweep.__version__}\n"
    assert citation["version"] == sweep.__version__
    assert released[0] == f"{sweep.__version__} ({citation['date-released']})"


def test_every_module_that_python_can_run_is_a_listed_subcommand(called):
    modules = [p.stem for p in ROOT.glob("sweep/*.py") if '"__main__"' in p.read_text("utf-8")]
    assert sorted(re.findall(r"(?m)^  (\w+)  ", called("--help").stdout)) == sorted(modules)


@pytest.mark.parametrize("name", command.COMMANDS)
def test_a_subcommand_has_the_options_of_its_module_and_is_named_as_it_was_called(name, called):
    as_module = inline(name, "--help").stdout.split()
    as_program = called(name, "--help").stdout.split()
    assert as_module[:4] == ["usage:", "python", "-m", f"sweep.{name}"]
    assert as_program == ["usage:", "cgl-sweep", name, *as_module[4:]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "cgl-sweep: error: begin with a command: run, status"),
        (["--grid", "quick", "run"], "cgl-sweep: error: begin with a command"),
        (["reprot", "folder"], "unknown command 'reprot'; did you mean 'report'?"),
        (["run"], "cgl-sweep run: error: the following arguments are required: --grid"),
        (["status", "nowhere"], "error: nowhere: is not a sweep's results folder"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message, called):
    done = called(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]])
def test_help_imports_no_heavy_library(arguments):
    code = "from sweep.command import main; main()"
    line = [sys.executable, "-X", "importtime", "-c", code, *arguments]
    done = subprocess.run(line, capture_output=True, text=True, check=True, cwd=ROOT)
    assert "argparse" in done.stderr and not re.search(r"\b(numpy|pandas|pydantic)\b", done.stderr)


def run(*line, cwd):
    apart = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(line, cwd=cwd, env=apart, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repository_of_the_working_tree(folder):
    """So that changes which are not yet committed are tested too."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in (name for name in listed.split("\0") if (ROOT / name).is_file()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    for words in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", *words, cwd=folder)
    return folder


def files_of_the_packages(folder):
    found = (path for name in PACKAGES for path in (folder / name).rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_quick(source, tmp_path):
    """The variable QUICK_OPTIONS can cut the grid down, as `--seeds 1` does."""
    repository = repository_of_the_working_tree(tmp_path / "repository")
    expected, pip = files_of_the_packages(repository), (sys.executable, "-m", "pip")
    wanted = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository, cwd=tmp_path)
        (wanted,) = tmp_path.glob(f"cgl_sweep-{sweep.__version__}-*.whl")
    venv.create(home := tmp_path / "venv")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    library, programs = Path(paths["purelib"]), Path(paths["scripts"])
    run(*pip, "--python", home, "install", "--no-deps", wanted, cwd=tmp_path)
    shutil.rmtree(repository)
    assert files_of_the_packages(library) == expected >= {Path(n, "py.typed") for n in PACKAGES}

    # The dependencies are borrowed. Python reads no .pth files in these folders, so an editable
    # install of the checkout stays out of reach.
    (library / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    (work := tmp_path / "work").mkdir()
    found = run(programs / "python", "-c", "import sweep; print(sweep.__file__)", cwd=work)
    assert Path(found.strip()).is_relative_to(library)

    options = ["--grid", "quick", *shlex.split(os.environ.get("QUICK_OPTIONS", ""))]
    assert "SYNTHETIC" in run(programs / "cgl-sweep", "run", *options, cwd=work)
    (out,) = work.glob("results/runs/*")
    manifest = json.loads((out / "manifest.json").read_text(encoding="utf-8"))
    assert manifest["commands"] == [shlex.join(["cgl-sweep", "run", *options])]
    assert manifest["versions"]["cgl-sweep"] == sweep.__version__
    assert set(sweep.load(out).trials["status"]) == {"done"}
    assert list(out.glob("report/*.html"))
