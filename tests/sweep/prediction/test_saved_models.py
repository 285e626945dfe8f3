"""Saving the models of `sweep.predict`, and going on when new transactions arrive."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from cgl.settings import identity
from cgl.training.loop import StageSequence
from sweep.prediction.saved import Checkpoint, SavedModel
from tests.commands import content, inline, small_network
from tests.sweep.prediction.networks import tables

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("few_trees")]

NETWORK = small_network()
TRANSACTIONS, LABELS = tables(NETWORK)
BORN = LABELS["address"].map(pd.Series(NETWORK.born, NETWORK.accounts))
FIRST, SECOND = np.quantile(NETWORK.time, [0.5, 0.75])
QUICK = {"stages": 2, "epochs": 3, "engine": "torch", "width": 8}
FUTURE = {"protocol": "future", "stages": 3, "search_stages": 2}
KEPT = Path(__file__).parents[2] / "stored_formats" / "models-1"


def until(end=np.inf, transactions=TRANSACTIONS, labels=LABELS):
    return sweep.Data(transactions[transactions["timestamp"] <= end], labels)


@pytest.fixture(scope="module")
def saved(store, tmp_path_factory):
    """A sweep, and its model of the first half. One old account has no label yet."""
    home = tmp_path_factory.mktemp("saved")
    store(home / "sweep", QUICK, seeds=1, axes={"strategy": ["kar", "naive"]})
    sweep.predict(
        home / "sweep", {"strategy": "kar"}, until(FIRST, labels=LABELS[1:]), save=home / "model"
    )
    return home


@pytest.fixture
def trained(monkeypatch):
    """The stages that have been trained."""
    stages, run = [], StageSequence._run
    monkeypatch.setattr(StageSequence, "_run", lambda s, c: stages.append(c.stage) or run(s, c))
    return stages


def changed(table, row, column, value):
    table = table.copy()
    table.iloc[row, table.columns.get_loc(column)] = value
    return table


def corrected(row):
    return changed(LABELS, row, "label", 1 - LABELS["label"].iloc[row])


def assert_uninterrupted(found, folder, data, cell=None):
    whole = sweep.predict(folder, cell, data, stage_starts=found.attrs["stage_starts"])
    pd.testing.assert_frame_equal(found, whole, check_exact=True)


def resumed(saved, data, strategy="kar", **options):
    options = {"resume": saved / "model"} | options
    return sweep.predict(saved / "sweep", {"strategy": strategy}, data, **options)


@pytest.mark.parametrize(
    "fixed",
    [
        {"strategy": "kar", "hops": 2, "negatives": "any"},
        {"strategy": "ewc", "edges": "drop"},
        {"strategy": "no_graph"},
        {"strategy": "ergnn", "benchmark": "nodes"},
        {"strategy": "kar", "observe": "3 transactions", "label_delay": 40} | FUTURE,
        {"strategy": "replay", "observe": "9 days", "negatives": "any"} | FUTURE,
        {"strategy": "naive", "benchmark": "nodes"} | FUTURE,
    ],
    ids=str,
)
def test_going_on_equals_one_uninterrupted_run(store, tmp_path, trained, fixed):
    folder = store(tmp_path / "sweep", QUICK | fixed, seeds=1, limit=0)
    one, two = tmp_path / "one", tmp_path / "two"
    sweep.predict(folder, data=until(FIRST), save=one, seeds=2, explain=0)
    sweep.predict(folder, data=until(SECOND), resume=one, save=two, explain=0)
    trained.clear()
    last = sweep.predict(folder, data=until(), resume=two, explain=0)
    assert trained == [(QUICK | fixed)["stages"] + 2] * 2
    starts = last.attrs["stage_starts"]
    whole = sweep.predict(folder, data=until(), stage_starts=starts, seeds=2, explain=0)
    pd.testing.assert_frame_equal(last, whole, check_exact=True)


def test_with_no_new_transactions_the_scores_are_the_same(saved):
    data = until(FIRST, labels=LABELS[1:])
    expected = sweep.predict(saved / "sweep", {"strategy": "kar"}, data)
    pd.testing.assert_frame_equal(resumed(saved, data), expected, check_exact=True)


def test_new_transactions_can_be_cut_into_several_stages(saved):
    data = until(labels=LABELS[1:])
    found = resumed(saved, data, stage_starts=[SECOND])
    assert len(found.attrs["stage_starts"].split()) == 4
    with pytest.raises(sweep.InputError, match="must begin after the last saved one"):
        resumed(saved, data, stage_starts="2017-07-01")


LAST_OLD = int(np.where(BORN < FIRST - 10**6, BORN, 0).argmax())  # a label of the second stage


@pytest.mark.parametrize(
    ("labels", "stage"),
    [(corrected(LAST_OLD)[1:], 2), (LABELS, 1), (LABELS[2:], 1)],
    ids=["corrected", "late", "withdrawn"],
)
def test_another_old_label_leads_back_to_its_stage(saved, trained, capsys, labels, stage):
    found = resumed(saved, until(labels=labels))
    assert trained == [*range(stage, 4)]
    assert f"Training goes back to stage {stage}." in capsys.readouterr().err
    assert_uninterrupted(found, saved / "sweep", until(labels=labels), {"strategy": "kar"})


@pytest.mark.long
@pytest.mark.parametrize(
    "fixed",
    [
        {"strategy": "replay"},
        {"strategy": "ewc", "best_epoch": True},
        {"strategy": "no_graph", "negatives": "any"},
        {"strategy": "ergnn", "benchmark": "nodes"},
        {"strategy": "kar", "label_delay": 5} | FUTURE,
        {"strategy": "lwf", "benchmark": "nodes"} | FUTURE,
    ],
    ids=str,
)
def test_a_model_that_was_resumed_can_still_go_back(store, tmp_path, trained, fixed):
    folder = store(tmp_path / "sweep", QUICK | fixed, seeds=1, limit=0)
    one, two = tmp_path / "one", tmp_path / "two"
    sweep.predict(folder, data=until(FIRST), save=one, explain=0)
    sweep.predict(folder, data=until(SECOND), resume=one, save=two, explain=0)
    trained.clear()
    data, stages = until(labels=corrected(LAST_OLD)), (QUICK | fixed)["stages"]
    found = sweep.predict(folder, data=data, resume=two)
    assert trained == [stages, stages + 1, stages + 2]
    assert_uninterrupted(found, folder, data)


def test_a_correction_is_learnt_while_new_transactions_make_no_stage(saved, tmp_path, trained):
    labels = corrected(LAST_OLD)[BORN <= FIRST][1:]
    found = resumed(saved, until(SECOND, labels=labels), save=tmp_path / "again")
    assert trained == [2]
    old, starts = until(FIRST, labels=labels), found.attrs["stage_starts"]
    resumed(saved, old, resume=None, stage_starts=starts, save=tmp_path / "afresh")
    trained.clear()
    for model in ("afresh", "again"):
        expected = resumed(saved, until(SECOND, labels=labels), resume=tmp_path / model)
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert trained == []


def test_under_the_protocol_future_a_label_is_learnt_when_it_is_reported(store, tmp_path, capsys):
    folder, model = store(tmp_path / "sweep", QUICK | FUTURE, seeds=1), tmp_path / "model"
    labels = LABELS.assign(reported=BORN + 10**7 * (np.arange(len(LABELS)) % 2))
    known = labels["reported"] <= FIRST
    assert (~known & (BORN < FIRST)).sum() > 5
    sweep.predict(folder, data=until(FIRST, labels=labels[known]), save=model)
    last = sweep.predict(folder, data=until(labels=labels), resume=model)
    whole = sweep.predict(
        folder, data=until(labels=labels), stage_starts=last.attrs["stage_starts"]
    )
    pd.testing.assert_frame_equal(last, whole, check_exact=True)
    moved = labels.assign(reported=BORN.where(known, labels["reported"]))
    found = sweep.predict(folder, data=until(labels=moved), resume=model)
    assert "would now train on other accounts. Training goes back" in capsys.readouterr().err
    assert_uninterrupted(found, folder, until(labels=moved))


def test_new_accounts_without_labels_are_scored_and_trained_on_later(saved, tmp_path, capsys):
    data = until(SECOND, labels=LABELS[BORN <= FIRST][1:])
    ranked = resumed(saved, data, since=FIRST, save=tmp_path / "again")
    assert "make no stage yet" in capsys.readouterr().err
    assert set(LABELS["address"][BORN.between(FIRST, SECOND)]) <= set(ranked["id"])
    later = resumed(saved, until(), resume=tmp_path / "again")
    pd.testing.assert_frame_equal(later, resumed(saved, until()), check_exact=True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (until(transactions=changed(TRANSACTIONS, 3, "value", 9.0)), "stage 1, .* have changed"),
        (until(transactions=changed(TRANSACTIONS, 3, "to", "other")), "stage 1, .* have changed"),
        (until(transactions=TRANSACTIONS[1:]), "stage 1, .* were .* and are now"),
        (until(FIRST - 10**6), "stage 2, .* were .* and are now"),
    ],
)
def test_transactions_that_contradict_the_past_are_refused(saved, data, message):
    with pytest.raises(sweep.InputError, match=f"the saved model .*model: .*{message}"):
        resumed(saved, data)


def test_a_model_of_other_settings_is_refused(saved):
    with pytest.raises(sweep.InputError, match="strategy = kar, and this run has naive"):
        resumed(saved, until(), strategy="naive")
    with pytest.raises(sweep.InputError, match="it has 1 seeds, and not 2"):
        resumed(saved, until(), seeds=2)


def test_a_model_of_other_code_is_trained_again(saved, monkeypatch, trained, capsys):
    monkeypatch.setitem(identity.BEHAVIOUR, "sequence", 99)
    resumed(saved, until(labels=LABELS[1:]), explain=0)
    assert trained == [1, 2, 3] and "trained by other code" in capsys.readouterr().err


@pytest.mark.parametrize("strategy", ["kar", "replay"])
def test_a_model_of_format_1_scores_as_it_did_and_goes_on(store, tmp_path, trained, strategy):
    """The release that wrote format 1 saved these from synthetic data, and gave these outputs.

    That of `replay` was saved under NumPy 2.0, which added the entry `allow_pickle`.
    """
    folder = store(tmp_path, QUICK | {"strategy": strategy}, seeds=1, limit=0)
    options = {"resume": KEPT / f"synthetic-{strategy}.npz", "labelled_too": True, "explain": 0}
    found = sweep.predict(folder, data=until(FIRST), **options).set_index("id")["model"]
    expected = pd.read_csv(KEPT / f"synthetic-{strategy}.csv")
    np.testing.assert_allclose(found[expected["id"]], expected["model"], atol=2e-6)
    sweep.predict(folder, data=until(), **options)
    assert trained == [3]
    sweep.predict(folder, data=until(labels=corrected(LAST_OLD)), **options)
    assert trained == [3, 1, 2, 3]  # it holds no earlier state to go back to


def test_a_model_is_written_alike_by_every_numpy_and_holds_each_array_once(
    saved, tmp_path, monkeypatch
):
    write, past = np.savez_compressed, SavedModel.read(saved / "model").past

    def as_numpy_2_0(file, **arrays):
        assert "allow_pickle" not in arrays  # it would become an entry of the archive
        write(file, **arrays)

    monkeypatch.setattr(np, "savez_compressed", as_numpy_2_0)
    zeros = {"a": np.zeros(4, np.int32), "b": np.zeros(4, np.float32), "c": np.zeros((2, 2), "i4")}
    both = [Checkpoint(stage, "", {k: v.copy() for k, v in zeros.items()}) for stage in (1, 2)]
    SavedModel(past, [both]).write(tmp_path / "model")
    for each in SavedModel.read(tmp_path / "model").checkpoints[0]:
        for name, array in zeros.items():
            np.testing.assert_array_equal(each.state[name], array, strict=True)
    with np.load(tmp_path / "model") as archive:
        assert len(archive) == 1 + len(zeros)


def test_a_damaged_file_is_refused(saved, tmp_path):
    whole, path = (saved / "model").read_bytes(), tmp_path / "model.npz"
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    for damaged in (b"", whole[:100], whole[: len(whole) // 2], whole[:-1], flipped):
        path.write_bytes(damaged)
        with pytest.raises(sweep.InputError, match="is cut short or damaged"):
            resumed(saved, until(), resume=path)
    np.savez(path, past=np.array([{"needs": "pickle"}]))
    with pytest.raises(sweep.InputError, match="is no saved model"):
        resumed(saved, until(), resume=path)
    np.savez(path, other=np.ones(3))
    with pytest.raises(sweep.InputError, match="is no model that this release"):
        resumed(saved, until(), resume=path)


@pytest.mark.parametrize(("out", "save"), [("new", "model"), ("model", "new"), ("new", "new")])
def test_no_file_is_overwritten(saved, data, tmp_path, out, save):
    shutil.copy(saved / "model", tmp_path)
    options = "--cell", "strategy=kar", "--data", data, "--resume", "model"
    done = inline("predict", saved / "sweep", *options, "--out", out, "--save", save, cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.startswith("error: --")
    assert content(tmp_path) == {tmp_path / "model": (saved / "model").read_bytes()}
