"""A results folder keeps its commands and the code of its plug-ins."""

import json
import shlex
import shutil

import pandas as pd
import pytest

import sweep
from cgl.io.transactions.files import load_network
from sweep.config.call_text import call_text
from sweep.config.grid_files import declarations
from sweep.storage.manifest import Manifest
from tests.commands import inline

pytestmark = pytest.mark.slow

PLUGIN = """import pathlib
from sweep import plugin
from halves import half
pathlib.Path({mark!r}).touch()
class Half(plugin.Strategy):
    name = "half"
    def select(self, stage, offered, random):
        return half(offered)
"""


def test_the_commands_and_the_code_are_kept_and_a_report_runs_none(store, data, tmp_path):
    (code := tmp_path / "code").mkdir()
    (code / "half.py").write_text(PLUGIN.format(mark=str(mark := tmp_path / "imported")))
    (code / "halves.py").write_text("def half(samples):\n    return samples[::2]\n")
    network = sweep.Data(data)
    fixed = {"strategy": "half", "engine": "torch", "stages": 2, "epochs": 1}
    plugins = declarations(["half.py"], code)
    out = store(tmp_path / "out", fixed, load_network(network), seeds=1, plugins=plugins)

    first = ["--grid", out, "--data", data, "--plugin", code / "half.py"]
    for _ in range(2):  # its trials are stored, so no command here starts Ray
        assert inline("run", *first).returncode == 0
    (digest,) = json.loads(sweep.load(out).trials["plugins"].item()).values()
    copy = out / "plugins" / digest
    assert {p.name: p.read_bytes() for p in copy.iterdir()} == {
        p.name: p.read_bytes() for p in code.iterdir()
    }

    shutil.rmtree(code)
    mark.unlink()
    assert inline("report", out).returncode == 0 and len(sweep.load(out).runs) == 1
    assert "plugins has the code as it ran" in inline("run", "--grid", out, "--data", data).stderr
    assert not mark.exists()

    assert len(sweep.run_sweep(out, data, plugins=copy / "half.py").trials) == 1
    assert Manifest.read(out).commands == [
        shlex.join(["python", "-m", "sweep.run", *map(str, first)]),
        f"sweep.run_sweep('{out}', data='{data}', plugins='{copy / 'half.py'}')",
    ]


def test_data_in_memory_are_not_written_into_the_call():
    data = sweep.Data(pd.DataFrame({"a": [1]}), [f"0x{i}" for i in range(99)], token_decimals=0)
    assert call_text("run", "quick", {"data": data, "out": None, "changes": {"lr": (1, 2)}}) == (
        "run('quick', data=sweep.Data(<DataFrame>, labels=<list>, token_decimals=0), "
        "changes={'lr': [1, 2]})"
    )
