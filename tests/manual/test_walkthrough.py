"""The walk-through's files and commands, as the page has them, with two trackers watching."""

import os
import re
import subprocess
import time

import pandas as pd
import pytest
from tensorboardX.proto.event_pb2 import Event

import sweep
from sweep.reporting.progress import status_text
from sweep.storage.heartbeat import Heartbeat
from tests.commands import inline
from tests.manual.blocks import CGL_SWEEP, Step, missing_outputs, steps, text_of

pytestmark = [pytest.mark.slow, pytest.mark.long]
AFTERWARDS = [
    Step("command", "cgl-sweep status run"),
    Step("command", "cgl-sweep predict run --cell strategy=echo --plugin echo.py --out scores.csv"),
]


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    """The folder, each command's output, and what `status` said while the sweep ran."""
    home, printed, watched = tmp_path_factory.mktemp("walk"), {}, []
    for step in [*steps(text_of("walkthrough")), *AFTERWARDS]:
        if step.kind == "file":
            (home / step.name).write_text(step.text)
            continue
        _, *words = step.words
        words += ["--track=tensorboard", "--track=mlflow"] if words[0] == "run" else []
        with (home / "log").open("w+") as log, (home / "out").open("w+") as out:
            process = subprocess.Popen([*CGL_SWEEP, *words], cwd=home, stdout=out, stderr=log)
            while process.poll() is None:
                heartbeat = Heartbeat.read(home / "run")
                if heartbeat and heartbeat.trials and not watched:
                    watched.append(status_text(home / "run"))
                time.sleep(0.1)
        assert process.returncode == 0, (home / "log").read_text()
        printed[words[0]] = (home / "out").read_text(), (home / "log").read_text()
    return home, printed, watched


def test_it_makes_what_the_page_says(walked):
    home, printed, _ = walked
    assert missing_outputs("walkthrough", home) == []
    out, log = printed["run"]
    assert "Echo (ours) − Fine-tuning" in out and len(out.splitlines()) < 24
    assert "best val ACC" in log and "Warning: " not in log
    scores = pd.read_csv(home / "scores.csv")
    assert (
        len(scores) > 1000 and scores["mean"].is_monotonic_decreasing and scores["synthetic"].all()
    )


def test_status_counts_what_is_stored(walked):
    home, printed, (during,) = walked
    counts = sweep.load(home / "run").trials["status"].value_counts()
    expected = f"{counts['done']} done, {counts['pruned']} pruned, 0 failed, 0 running, 0 left"
    assert f"{expected}. It is finished." in printed["status"][0]
    assert "It is running." in during and re.search(r"Running: .* in stage [1-5]", during)
    assert inline("status", home).returncode == 2


def scalars(path):
    """Each of TensorBoard's records is a length, a checksum, an event and a checksum."""
    content, found = path.read_bytes(), {}
    while content:
        size = int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12 : 12 + size]), content[16 + size :]
        found |= {(each.tag, event.step): each.simple_value for each in event.summary.value}
    return found


def test_both_trackers_hold_each_stages_validation_score(walked, monkeypatch):
    monkeypatch.setitem(os.environ, "MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    out = walked[0] / "run"
    results, client = sweep.load(out), MlflowClient(f"sqlite:///{out}/mlflow/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("run").experiment_id])
    assert sorted(run.data.params["trial"] for run in runs) == sorted(results.trials["trial"])
    trial = results.runs["trial"][0]
    own = results.scores.query("trial == @trial and split == 'val'").groupby("trained")["accuracy"]
    (run,) = (each.info.run_id for each in runs if each.data.params["trial"] == trial)
    logged = {each.step: each.value for each in client.get_metric_history(run, "val_acc")}
    assert logged == pytest.approx(own.mean().to_dict())
    (events,) = (out / "tensorboard" / f"confirm-{trial}").iterdir()
    drawn = {
        step: v for (tag, step), v in scalars(events).items() if tag.endswith("val_acc") and step
    }
    assert drawn == pytest.approx(logged)
