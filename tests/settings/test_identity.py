import ast
from pathlib import Path

import pytest

import cgl
from cgl.settings import Settings
from cgl.settings.identity import dataset_key, trial_id


def name(seed=0, data="data", **fields):
    return trial_id(data, Settings.parse(fields).with_engine(gpu=False), seed)


def test_an_id_changes_with_all_that_bears_on_the_result():
    changes = [{}, {"seed": 1}, {"data": "other"}, {"lr": 0.01}, {"engine": "torch"}]
    changes += [{"gnn": "gin"}, {"edges": "drop"}, {"protocol": "strict"}, {"strategy": "ewc"}]
    changes += [{"strategy": "ewc", "ewc_lambda": 3}]
    assert len({name(**each) for each in changes}) == len(changes)


@pytest.mark.parametrize("idle", [{"ewc_lambda": 3}, {"heads": 2}, {"engine": "compiled"}])
def test_an_id_ignores_the_rest(idle):
    assert name(**idle) == name()


def test_strategies_with_the_same_samples_share_a_dataset():
    keys = {
        strategy: dataset_key("data", Settings.parse({"strategy": strategy}), 0)
        for strategy in ("naive", "ewc", "kar", "retraining", "no_graph")
    }
    assert keys["naive"] == keys["ewc"] != keys["kar"] != keys["retraining"] == keys["no_graph"]


def test_cgl_knows_nothing_of_the_sweep():
    imported = set()
    for path in Path(cgl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add((node.module or "").split(".")[0])
    assert "numpy" in imported
    assert not imported & {"ray", "optuna", "sweep"}
