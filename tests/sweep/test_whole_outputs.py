"""An output is whole or absent, even after a full disk or a signal."""

import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Data

import sweep
from cgl.common.writing import DRAFT, write_new_file
from cgl.io.transactions.synthetic import synthetic_network
from cgl.training.loop import StageSequence
from sweep.execution.signals import Stopped, interruptible
from sweep.reporting.folder import check_folder, write_folder
from tests.commands import content, inline

OLD = {"index.html": b"old", "tables/a.csv": b"old", "tables/stale.csv": b"old"}
NEW = {"index.html": b"new", "tables/a.csv": b"new", "figures/large.png": bytes(5000)}


@contextmanager
def room_for(size):
    """No file can grow beyond this many bytes, as on a disk that fills up."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def terminate_after(monkeypatch, owner, name):
    """Send this process SIGTERM once, when that function has first returned."""
    function = getattr(owner, name)

    def call(*arguments):
        monkeypatch.setattr(owner, name, function)
        function(*arguments)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(owner, name, call)


@pytest.fixture(scope="module")
def predict(store, tmp_path_factory, data):
    fixed = {"strategy": "majority", "stages": 2}
    folder = store(tmp_path_factory.mktemp("whole"), fixed, seeds=1, limit=0)
    return lambda *options, cwd: inline(
        "predict", folder, "--data", data, "--no-cache", "--explain", 0, *options, cwd=cwd
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", [("--out", "cut"), ("--out", "ranking", "--save", "cut")])
def test_a_full_disk_leaves_no_part_of_a_ranking_or_a_model(predict, tmp_path, options):
    with room_for(2000):
        done = predict(*options, cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.endswith("File too large: 'cut'\n")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_sigterm_leaves_no_part_of_a_ranking(predict, tmp_path, monkeypatch):
    terminate_after(monkeypatch, os, "fsync")
    assert predict("--out", "ranking", cwd=tmp_path).returncode == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "room"), [("x" * 300, 10**6), ("ranking", 0)])
def test_the_path_is_tried_before_training(predict, tmp_path, monkeypatch, name, room):
    monkeypatch.delattr(StageSequence, "_run")
    with room_for(room):
        done = predict("--out", name, cwd=tmp_path)
    assert done.stderr.startswith(f"error: --out {name}: cannot be written: File ")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_full_disk_leaves_no_part_of_the_weights(store, tmp_path):
    fixed = {"strategy": "naive", "stages": 2, "engine": "torch"}
    folder = store(tmp_path / "sweep", fixed, synthetic_network(), "synthetic", seeds=1)
    trial = sweep.load(folder).trials["trial"].iloc[0]
    with room_for(500), pytest.raises(OSError, match="weights"):
        sweep.rerun(folder, trial, weights=tmp_path / "weights")
    assert list(tmp_path.iterdir()) == [folder]


def test_a_file_that_took_the_name_meanwhile_is_kept(tmp_path):
    path = tmp_path / "ranking"
    with pytest.raises(FileExistsError, match="ranking"):
        write_new_file(path, lambda file: path.write_bytes(b"another run's"))
    assert content(tmp_path) == {path: b"another run's"}


def test_a_report_that_cannot_be_written_leaves_the_last_one(tmp_path):
    write_folder(tmp_path, OLD)
    before = content(tmp_path)
    with room_for(2000), pytest.raises(OSError, match=r"large\.png"):
        write_folder(tmp_path, NEW)
    assert content(tmp_path) == before
    (tmp_path / "figures/large.png").mkdir()
    with pytest.raises(IsADirectoryError, match=r"large\.png"):
        write_folder(tmp_path, NEW)
    assert content(tmp_path) == before


@pytest.mark.parametrize(("step", "left"), [((os, "fsync"), OLD), ((Path, "replace"), NEW)])
def test_sigterm_leaves_the_last_report_or_the_new_one(tmp_path, monkeypatch, step, left):

    write_folder(tmp_path, OLD)
    (tmp_path / "mine.txt").write_bytes(b"mine")
    terminate_after(monkeypatch, *step)
    with pytest.raises(Stopped), interruptible():
        write_folder(tmp_path, NEW)
    others = {"mine.txt": b"mine", ".report-files": "\n".join(left).encode()}
    assert content(tmp_path) == {tmp_path / name: each for name, each in (left | others).items()}


def test_the_folder_of_a_report_is_tried_before_it_is_made(tmp_path):
    (tmp_path / f"{DRAFT}0").touch()  # as a killed process leaves it
    check_folder(tmp_path)
    check_folder(tmp_path / "new" / "deeper")
    with pytest.raises(sweep.InputError, match="cannot be written: Not a directory"):
        check_folder(tmp_path / f"{DRAFT}0" / "below a file")
    assert len(list(tmp_path.iterdir())) == 1


def test_a_full_disk_leaves_no_part_of_a_stream(tmp_path):
    ends, time = torch.tensor([[0, 1], [1, 2]]), torch.arange(2)
    graph = Data(torch.rand(3, 20), ends, y=torch.tensor([0, 1, 0]), edge_time=time)
    with room_for(2000), pytest.raises(OSError) as error:
        sweep.save_stream(graph, tmp_path / "stream")
    assert error.value.filename == str(tmp_path / "stream") and not list(tmp_path.iterdir())
