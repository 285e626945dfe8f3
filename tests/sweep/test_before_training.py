import json
import re
import shutil

import filelock
import pandas as pd
import pytest

import sweep
from tests.commands import content, inline, small_network


def refused(done, message):
    assert done.returncode == 2
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert "dashboard" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--grid", "papers"], "did you mean 'paper'"),
        (["--grid", "quick", "--set", "strategy=replays"], "unknown strategy 'replays'"),
        (["--grid", "quick", "--data", "nowhere"], "nowhere: no such file"),
        (["--grid", "quick", "--set", "stages=500"], "500"),
        (["--grid", "quick", "--seeds", "0"], "seeds"),
        (["--grid", "quick", "--address", "127.0.0.1"], "expected HOST:PORT"),
        (["--grid", "quick", "--plugin", "mine.py"], "mine.py: no such plug-in file"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, arguments, message):
    refused(inline("run", *arguments, cwd=tmp_path), message)
    assert not list(tmp_path.iterdir())


def test_a_stage_with_no_negatives(data, tmp_path):
    labels = pd.DataFrame({"address": small_network().accounts, "label": 1})
    labels.to_csv(tmp_path / "all.csv", index=False)
    done = inline("run", "--grid", "quick", "--data", data, "--labels", "all.csv", cwd=tmp_path)
    refused(done, "stage 1 has no negatives")


def test_an_out_that_holds_something_else_is_left_alone(swept, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    cases = {tmp_path: "holds thesis.tex", tmp_path / "thesis.tex": "is a file"}
    before = content(tmp_path) | content(swept[0])
    for out, message in (cases | {swept[0]: "other data"}).items():
        refused(inline("run", "--grid", "quick", "--out", out), message)
    assert content(tmp_path) | content(swept[0]) == before


def test_two_sweeps_never_write_to_one_folder(swept, data, tmp_path):
    out = shutil.copytree(swept[0], tmp_path / "out")
    with filelock.FileLock(out / ".lock"):
        done = inline("run", "--grid", "quick", "--set", "stages=5", "--data", data, "--out", out)
    refused(done, "another sweep is writing")


@pytest.mark.slow
def test_a_dry_run_counts_and_writes_nothing(tmp_path):
    done = inline("run", "--grid", "paper", "--set", "gnn=gcn", "--dry-run", cwd=tmp_path)
    count, _, header, _, *rows, estimate = done.stdout.splitlines()
    assert (done.returncode, count) == (0, "12 cells, up to 240 trials: 0 stored, 240 to run")
    assert header.split() == ["strategy", "gcn"]
    assert [row.split()[0] for row in rows] == ["naive", "ewc", "lwf", "twp", "kar", "retraining"]
    assert all(int(row.split()[1].replace(",", "")) > 0 for row in rows)
    assert re.match(r"About [\d:]+ and [\d.]+ GB, with \d+ at a time", estimate)
    assert not list(tmp_path.iterdir())


def test_describe_counts_what_pandas_counts(data):
    summary = json.loads(inline("describe", "--data", data, "--set", "stages=4", "--json").stdout)
    rows = pd.read_csv(data / "transactions.csv")
    assert summary["transactions"] == sum(summary["stage_transactions"]) == len(rows)
    assert summary["accounts"] == len({*rows["from"], *rows["to"]})
    assert [row[i] for i, row in enumerate(summary["reappearing"])] == [15] * 4
    assert "SYNTHETIC" in inline("describe").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"track": "tensorbord"}, "unknown tracker 'tensorbord'"),
        ({"track": f"tensorboard={__file__}"}, "is a file; name a folder"),
        ({"changes": {"pruner": "median"}}, "choose from none, halving"),
        ({"changes": {"prune_after": 0}}, "prune_after = 0"),
    ],
)
def test_bad_options_for_watching_and_pruning_are_refused(tmp_path, options, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run_sweep("quick", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
