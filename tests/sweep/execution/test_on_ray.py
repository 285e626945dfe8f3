"""One small sweep on a real Ray, on a machine that seems to have GPUs, logged to wandb offline."""

import json
import os

import pytest
from wandb.proto.wandb_internal_pb2 import Record

import sweep
from tests.commands import command

pytestmark = pytest.mark.slow

PLUGIN = """
import os, pathlib
from sweep import plugin
class Looking(plugin.Strategy):
    name = "looking"
    def select(self, stage, offered, random):
        pathlib.Path(os.environ["SEEN"]).write_text(repr(os.environ.get("CUDA_VISIBLE_DEVICES")))
        return offered
"""
GRID = "plugins = 'looking.py'\nseeds = 1\n[fixed]\nstrategy = 'looking'\nepochs = 2\nstages = 3"


@pytest.fixture(scope="module")
def home(tmp_path_factory, data):
    home = tmp_path_factory.mktemp("tracked")
    (home / "looking.py").write_text(PLUGIN)
    (home / "g.toml").write_text(GRID)
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "0,1", "SEEN": str(home / "seen")}
    env |= {"WANDB_MODE": "offline", "HOME": str(home)}
    options = "--data", data, "--out", "out", "--track", "wandb", "--gpus-per-trial", 0
    done = command("run", "--grid", "g.toml", *options, cwd=home, env=env)
    assert done.returncode == 0 and "wandb failed" not in done.stderr, done.stderr
    return home


def test_a_worker_that_has_no_gpu_sees_none(home):
    assert (home / "seen").read_text() == "''"


def records(content):
    """A run's file has a header of 7 bytes, and so has each record. This one fits one block."""
    assert len(content) < 2**15
    start = 7
    while start < len(content):
        end = start + 7 + int.from_bytes(content[start + 4 : start + 6], "little")
        yield Record.FromString(content[start + 7 : end])
        start = end


def test_wandb_holds_each_stages_validation_score(home):
    (path,) = home.glob("out/wandb/wandb/offline-run-*/*.wandb")
    items = [item for each in records(path.read_bytes()) for item in each.history.item]
    logged = [json.loads(i.value_json) for i in items if "val_acc" in (i.key, *i.nested_key)]
    scores = sweep.load(home / "out").scores.query("split == 'val'")
    assert logged == pytest.approx(scores.groupby("trained")["accuracy"].mean().tolist())
