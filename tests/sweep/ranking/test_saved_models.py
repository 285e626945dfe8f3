"""Saving the models of `sweep.predict`, and going on when new transactions arrive."""

import shutil

import numpy as np
import pandas as pd
import pytest

import sweep
from cgl.settings import identity
from cgl.training.loop import StageSequence
from tests.commands import content, inline, small_network
from tests.sweep.ranking.networks import tables

pytestmark = pytest.mark.slow

NETWORK = small_network()
TRANSACTIONS, LABELS = tables(NETWORK)
BORN = LABELS["address"].map(pd.Series(NETWORK.born, NETWORK.accounts))
FIRST, SECOND = np.quantile(NETWORK.time, [0.5, 0.75])
QUICK = {"stages": 2, "epochs": 3, "engine": "torch", "width": 8}
FUTURE = {"protocol": "future", "stages": 3, "search_stages": 2}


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
def test_going_on_equals_one_uninterrupted_run(store, tmp_path, monkeypatch, fixed):
    folder = store(tmp_path / "sweep", QUICK | fixed, seeds=1)
    one, two, trained, run = tmp_path / "one", tmp_path / "two", [], StageSequence._run
    sweep.predict(folder, data=until(FIRST), save=one, seeds=2)
    sweep.predict(folder, data=until(SECOND), resume=one, save=two)
    monkeypatch.setattr(StageSequence, "_run", lambda s, c: trained.append(c.stage) or run(s, c))
    last = sweep.predict(folder, data=until(), resume=two)
    assert trained == [(QUICK | fixed)["stages"] + 2] * 2
    whole = sweep.predict(folder, data=until(), stage_starts=last.attrs["stage_starts"], seeds=2)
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


def test_a_late_label_only_takes_its_account_off_the_list(saved, capsys):
    assert BORN.iloc[0] < FIRST
    late, without = resumed(saved, until()), resumed(saved, until(labels=LABELS[1:]))
    name = LABELS["address"].iloc[0]
    assert f"not learnt from: 1, such as that of {name}" in capsys.readouterr().err
    pd.testing.assert_frame_equal(late, without[without["id"] != name].reset_index(drop=True))


def test_under_the_protocol_future_a_label_is_learnt_when_it_is_reported(store, tmp_path):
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
    with pytest.raises(sweep.InputError, match="would have trained on other accounts"):
        sweep.predict(folder, data=until(labels=moved), resume=model)


def test_new_accounts_without_labels_are_scored_and_trained_on_later(saved, tmp_path, capsys):
    data = until(SECOND, labels=LABELS[BORN <= FIRST][1:])
    ranked = resumed(saved, data, since=FIRST, save=tmp_path / "again")
    assert "make no stage yet" in capsys.readouterr().err
    assert set(LABELS["address"][BORN.between(FIRST, SECOND)]) <= set(ranked["id"])
    later = resumed(saved, until(), resume=tmp_path / "again")
    pd.testing.assert_frame_equal(later, resumed(saved, until()), check_exact=True)


def changed(table, row, column, value):
    table = table.copy()
    table.iloc[row, table.columns.get_loc(column)] = value
    return table


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (until(transactions=changed(TRANSACTIONS, 3, "value", 9.0)), "stage 1, .* have changed"),
        (until(transactions=changed(TRANSACTIONS, 3, "to", "other")), "stage 1, .* have changed"),
        (until(transactions=TRANSACTIONS[1:]), "stage 1, .* were .* and are now"),
        (until(FIRST - 10**6), "stage 2, .* were .* and are now"),
        (until(labels=LABELS[2:]), f"withdrawn .* such as that of {LABELS['address'].iloc[1]}"),
        (until(labels=changed(LABELS, 1, "label", 1 - LABELS["label"].iloc[1])), "been changed"),
    ],
)
def test_data_that_contradict_the_past_are_refused(saved, data, message):
    with pytest.raises(sweep.InputError, match=f"the saved model .*model: .*{message}"):
        resumed(saved, data)


def test_a_model_of_other_settings_or_code_is_refused(saved, monkeypatch):
    with pytest.raises(sweep.InputError, match="strategy = kar, and this run has naive"):
        resumed(saved, until(), strategy="naive")
    with pytest.raises(sweep.InputError, match="it has 1 seeds, and not 2"):
        resumed(saved, until(), seeds=2)
    monkeypatch.setitem(identity.BEHAVIOUR, "sequence", 99)
    with pytest.raises(sweep.InputError, match="other settings, code or device"):
        resumed(saved, until())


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
