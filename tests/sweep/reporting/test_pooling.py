import json
from pathlib import Path

import pandas as pd
import pytest

import sweep
from cgl.io.transactions.synthetic import synthetic_network
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from tests.benchmarks.classes.graphs import small_graph
from tests.stored_formats.test_stored_formats import with_the_behaviour_of

pytestmark = pytest.mark.slow


def test_parts_of_a_sweep_give_the_whole(store, tmp_path):
    whole = store(
        tmp_path / "whole", {"ewc_lambda": 7.0}, axes={"strategy": ["naive", "ewc"]}, seeds=3
    )
    parts = [
        store(tmp_path / "a", {"strategy": "naive"}, seeds=2),
        store(tmp_path / "b", {"strategy": "ewc", "ewc_lambda": 7.0}, seeds=3),
        store(tmp_path / "c", {"strategy": "naive"}, seeds=3),
    ]
    pooled = sweep.load(*parts, parts[0])
    pd.testing.assert_frame_equal(pooled.summary, sweep.load(whole).summary, check_like=True)
    assert len(pooled.trials) == 6


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"fixed": {"epochs": 3}}, "epochs is 2 in one and 3"),
        ({"fixed": {"protocol": "paper"}}, "protocol is strict in one and paper"),
        ({"fixed": {"strategy": "naive", "width": 8}}, "width is 32 in one and 8"),
        ({"search": {"lr": [0.1, 0.2]}}, "lr is 0.005 in one and searched"),
        ({"network": synthetic_network(1, 60, 120, 200)}, "different data"),
        ({"variants": {"a": {}}}, "only one of them has variants"),
    ],
)
def test_different_data_or_settings_are_refused(store, tmp_path, other, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.load(store(tmp_path / "a"), store(tmp_path / "b", **other))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"behaviour": {"gcn": 0}}, "results of gcn differ"), ({"format_version": 99}, "upgrade")],
)
def test_results_of_another_release(store, tmp_path, change, message):
    path = store(tmp_path / "b") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(sweep.InputError, match=message):
        sweep.load(store(tmp_path / "a"), path.parent)


def test_a_setting_that_differs_can_be_made_an_axis(store, tmp_path):
    folders = [store(tmp_path / name, {"protocol": name}) for name in ("paper", "strict")]
    publish(folders, Options(columns=["protocol"]))
    table = pd.read_csv(folders[0] / "report-pooled/tables/acc.csv")
    for folder in folders:
        alone = 100 * sweep.load(folder).runs["ACC"].mean()
        assert table[f"protocol = {folder.name} mean"].item() == pytest.approx(alone)


def test_a_folder_of_an_earlier_format_pools_with_a_new_one_of_the_same_settings(
    store, tmp_path, monkeypatch
):
    old = Path(__file__).parents[2] / "stored_formats/4"
    with_the_behaviour_of(old, monkeypatch)
    fixed = {"benchmark": "classes", "edges": "drop", "epochs": 5, "width": 8, "stages": None}
    fixed |= {"strategy": "joint", "headless": False, "weight_decay": 0, "auto_scale": False}
    options = {"name": "synthetic", "network": small_graph()}
    with pytest.raises(sweep.InputError, match=r"dropout is 0\.5 in one and 0"):
        sweep.load(old, store(tmp_path / "moved", fixed, **options))
    fixed |= {"dropout": 0.5}
    pooled = sweep.load(old, store(tmp_path / "same", fixed, **options))
    assert set(pooled.runs["strategy"]) == {"naive", "replay", "joint"}
