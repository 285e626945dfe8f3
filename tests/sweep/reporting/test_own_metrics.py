"""A benchmark's own metric as the objective, and the optimiser in the methods paragraph."""

import json

import pandas as pd
import pytest

import sweep
from cgl.benchmarks.base import Files
from cgl.common.errors import InputError
from sweep.config.grid import Grid
from sweep.config.grid_files import declarations
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from sweep.storage.manifest import Manifest
from tests.plugins.files import EXAMPLES
from tests.plugins.test_plugins import plugin

pytestmark = pytest.mark.slow

MORE = """
import torch
class Doubting(Rotating):
    name = "doubting"
    metrics = [Metric("Doubt", "the mean of 1 − p", lambda y, p: 1 - p[range(len(y)), y].mean())]
class Rough(Strategy):
    name = "rough"
    def make_optimiser(self, parameters):
        return torch.optim.RMSprop(parameters, self.settings.lr)
"""


@pytest.fixture(scope="module")
def swept(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    path = plugin(folder, (EXAMPLES / "rotating.py").read_text("utf-8") + MORE)
    store(
        folder / "out",
        {"benchmark": "doubting", "stages": None, "epochs": 10, "optimiser": "adamw"}
        | {"rotating_degrees": 20},
        Files([]),
        plugins=declarations([str(path)], folder),
        axes={"strategy": ["naive", "rough"]},
        search={"lr": [0.02, 0.0001, 0.01]},
        objective="Doubt",
        pruner="halving",
    )
    publish([folder / "out"], Options())
    return folder / "out"


def test_the_search_follows_a_benchmarks_own_metric(swept):
    """The model that learns least has the most doubt, which ACC would never choose."""
    assert [cell.chosen for cell in Manifest.read(swept).cells] == [{"lr": 0.0001}] * 2
    trials = sweep.load(swept).trials.query("phase == 'search' and strategy == 'naive'")
    done = trials.query("status == 'done'").set_index("lr")
    assert done.sort_values(["val_acc", "val_loss"], ascending=[False, True]).index[0] == 0.02
    assert done["validation"].map(lambda text: json.loads(text)["Doubt"]).idxmax() == 0.0001
    assert trials.query("status == 'pruned'")["lr"].tolist() == [0.01]


def test_its_tables_follow_from_the_predictions(swept):
    rows = pd.read_parquet(swept / "predictions.parquet").query("split == 'test'")
    rows["doubt"] = (rows["score"] - rows["label"]).abs()
    for _, run in sweep.load(swept).runs.iterrows():
        own = rows[rows["trial"] == run["trial"]]
        matrix = own.pivot_table("doubt", "trained", "scored").to_numpy()
        assert run["Doubt"] == pytest.approx(matrix[-1].mean())
        assert run["Doubt-BWT"] == pytest.approx((matrix[-1] - matrix.diagonal())[:-1].mean())
    assert "Backward transfer of Doubt" in (swept / "report/tables/doubt-bwt.md").read_text("utf-8")


def test_the_methods_paragraph_names_the_optimisers_that_ran(swept):
    text = (swept / "report/report.md").read_text("utf-8")
    assert "a new AdamW optimiser at each stage (for Naive)" in text
    assert "a new RMSprop optimiser at each stage (for rough)" in text


def test_an_unknown_objective_is_refused():
    with pytest.raises(InputError, match="macro-F1"):
        Grid.parse({"objective": "macro-f2"})
