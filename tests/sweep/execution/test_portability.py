"""Other disks, systems and launchers than those that the tests run on."""

import errno
import json
import os
import re
import subprocess
from contextlib import suppress
from importlib import resources
from pathlib import Path

import jsonschema
import optuna
import psutil
import yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage

from cgl.io.request import Data
from sweep.config.grid_files import load_grid
from sweep.config.sources import open_sources
from sweep.execution.recorder import Recorder
from sweep.execution.runner import Runner
from sweep.storage.trial import Record
from sweep.storage.writer import open_store

ROOT = Path(__file__).parents[3]


def test_a_results_folder_needs_no_links(data, tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")  # as exFAT does

    (tmp_path / "g.toml").write_text("[fixed]\nstages = 2\n[search]\nepochs = [1, 2]")
    grid = load_grid(str(tmp_path / "g.toml"), {}, [])
    runner = Runner("g", grid, open_sources(grid, Data(data)), tmp_path / "out")
    for name in ("symlink", "link"):
        monkeypatch.setattr(os, name, refuse)
    with open_store(runner.out, runner.manifest) as store:
        recorder = Recorder(store, runner.manifest, schedule := runner.schedule())
        for trial in iter(schedule.take, None):
            row = trial.row(status="done", val_acc=trial.settings.training.epochs / 4, val_loss=0)
            recorder.enter(trial, Record(row), 1)
    storage = JournalStorage(JournalFileBackend(str(runner.out / "optuna.log")))
    assert optuna.load_study(study_name=None, storage=storage).best_params == {"epochs": 2}


def imports(pattern):
    files = [path for folder in ("cgl", "sweep") for path in (ROOT / folder).rglob("*.py")]
    return [path.name for path in files if re.search(pattern, path.read_text("utf-8"), re.M)]


def test_no_module_needs_unix_to_be_imported():
    assert imports(r"^(import|from) (resource|fcntl|pwd|grp|termios|posix)\b") == []


def test_one_module_holds_all_use_of_rays_private_names():
    assert imports(r"\bray(\.\w+)*\._[a-z]") == ["ray_private.py"]


def test_the_cluster_file_fits_rays_schema():
    config = yaml.safe_load((ROOT / "scripts/ray-cluster.yaml").read_text())
    schema = json.loads((resources.files("ray") / "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(config, schema)
    assert config["auth"]["ssh_private_key"]
    assert config["auth_mode"] == "token"
    commands = [each for key in config if key.endswith("_commands") for each in config[key]]
    assert re.search(r"--python 3\.\d+\.\d+ ", " ".join(commands))
    for each in commands:
        assert "ray stop" not in each
        subprocess.run(["bash", "-n", "-c", each], check=True)


def test_the_node_script_stops_its_own_node_and_no_other(tmp_path):
    node = "bash", "-c", "echo Ray runtime started; exec sleep 600"

    def script(folder, *arguments):
        (tmp_path / folder).mkdir(exist_ok=True)
        line = ["bash", ROOT / "scripts/ray-node.sh", *arguments]
        subprocess.run(line, cwd=tmp_path / folder, check=True)
        return int((tmp_path / folder / "ray.pid").read_text())

    def alive(number):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(number).status() != "zombie"
        return False

    try:
        other, first, second = script("other", *node), script("own", *node), script("own", *node)
        assert [alive(each) for each in (other, first, second)] == [True, False, True]
    finally:
        script("own")
        script("other")
