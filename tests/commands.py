"""Run the commands as a user does, and make input for them."""

import contextlib
import io
import runpy
import signal
import subprocess
import sys

import pandas as pd
import pytest

from cgl.io.transactions.synthetic import synthetic_network

SMALL_GRID = """
seeds = 3
references = true
racing = false
search_strengths = false
[fixed]
protocol = "paper"  # so that the leak audit has something to count
stages = 5
[axes]
strategy = ["naive", "lwf", "kar", "retraining"]
gnn = ["gcn", "gin"]
[search]
epochs = [3, 300]
lr = [0.005, 0.02]
"""


def line(name, *arguments):
    return [sys.executable, "-m", f"sweep.{name}", *map(str, arguments)]


def command(name, *arguments, **options):
    return subprocess.run(
        line(name, *arguments), capture_output=True, encoding="utf-8", timeout=600, **options
    )


def inline(name, *arguments, cwd="."):
    """As `command`, in this process. It is for commands that start no Ray."""
    out, errors, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
    with (
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(errors),
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(SystemExit) as end,
    ):
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        patch.delitem(sys.modules, f"sweep.{name}", raising=False)
        runpy.run_module(f"sweep.{name}", run_name="__main__")
    signal.signal(signal.SIGTERM, handler)
    return subprocess.CompletedProcess(name, end.value.code, out.getvalue(), errors.getvalue())


def small_network():
    return synthetic_network(phishing=60, normal=120, unlabelled=200)


def write_files(network, folder):
    names = network.accounts
    columns = {
        "from": names[network.sender],
        "to": names[network.receiver],
        "timestamp": network.time.astype(int),
        "value": network.amount,
    }
    pd.DataFrame(columns).to_csv(folder / "transactions.csv", index=False)
    labels = pd.DataFrame({"address": names, "label": network.label})
    labels[labels["label"] >= 0].to_csv(folder / "labels.csv", index=False)
    return folder


def content(folder):
    """Every file below `folder`, to show that nothing changed."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
