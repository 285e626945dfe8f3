import ast
import pickle
from copy import deepcopy
from pathlib import Path

import pytest

import cgl
from cgl.settings import parse_settings, schema_of
from cgl.settings.identity import dataset_key, trial_id
from cgl.settings.memories import MEMORY_DEFAULTS


def name(seed=0, data="data", gpu=False, schema=None, **fields):
    return trial_id(data, (schema or schema_of()).parse(fields).settled(gpu), seed)


def test_an_id_changes_with_all_that_bears_on_the_result():
    changes = [{}, {"seed": 1}, {"data": "other"}, {"lr": 0.01}, {"engine": "torch"}]
    changes += [{"gnn": "gin"}, {"edges": "drop"}, {"protocol": "paper"}, {"strategy": "ewc"}]
    changes += [{"strategy": "ewc", "ewc_lambda": 3}, {"gpu": True}]
    changes += [{"gpu": True, "deterministic": False}]
    assert len({name(**each) for each in changes}) == len(changes)


@pytest.mark.parametrize(
    "idle", [{"ewc_lambda": 3}, {"heads": 2}, {"engine": "compiled"}, {"deterministic": False}]
)
def test_an_id_ignores_the_rest(idle):
    assert name(**idle) == name()


def another_value(spec, value):
    if spec.choices:
        return next(each for each in spec.choices if each != value)
    if spec.type == "str":
        return f"{value}other"
    return (
        not value if spec.type == "bool" else value + 1 if spec.type == "int" else value / 2 + 0.01
    )


@pytest.mark.parametrize("benchmark", schema_of().names("benchmark"))
@pytest.mark.parametrize("strategy", ["twp", "gem", "no_graph"])
def test_an_id_follows_the_value_of_each_field_and_not_its_default(benchmark, strategy):
    base = {"benchmark": benchmark, "strategy": strategy, "gnn": "gat", "engine": "torch"}
    base |= {"best_epoch": True}
    if benchmark == "links":  # which holds nothing out for that, and has reference rows of its own
        strategy = strategy.replace("no_graph", "edgebank")
        base |= {"best_epoch": False, "patience": 0, "strategy": strategy}
    today, defaults = parse_settings(base).settled(), schema_of().defaults(benchmark)
    # These strategies need gradients, so they take no other learner. It has its own test below.
    bound = {*base, "dataset", "reader", "protocol", "learner", *defaults.presets}
    free = today.active.keys() - bound
    specs = schema_of().fields | today.benchmark.declared.fields
    assert len(free) > (2 if strategy == "edgebank" else 6)
    for field in free:
        other = another_value(specs[field], today.flat[field])
        values = defaults.values | {field: other}
        own = {strategy: {field: other}} if field in MEMORY_DEFAULTS else {}
        presets = deepcopy(defaults.presets)
        for preset in (each for choices in presets.values() for each in choices.values()):
            preset.pop(field, None)
        changes = {"values": values, "presets": presets, "strategies": own}
        moved = schema_of([], defaults.model_copy(update=changes))
        given = f"{strategy}.{field}" if own else field
        assert name(schema=moved, **base) == name(**base | {given: other}) != name(**base), field
        assert name(schema=moved, **base | {given: today.flat[field]}) == name(**base), field


@pytest.mark.parametrize("benchmark", schema_of().names("benchmark"))
def test_an_id_follows_the_learner_and_not_its_default(benchmark):
    base, defaults = {"benchmark": benchmark, "strategy": "replay"}, schema_of().defaults(benchmark)
    found = {name(**base)}
    for other in ("boosted_trees", "sklearn.svm.SVC", "sklearn.linear_model.LogisticRegression"):
        values = defaults.values | {"learner": other}
        moved = schema_of([], defaults.model_copy(update={"values": values}))
        assert name(schema=moved, **base) == name(**base, learner=other)
        assert name(schema=moved, **base, learner=defaults.values["learner"]) == name(**base)
        found.add(name(**base, learner=other))
    assert len(found) == 4


def test_each_part_holds_its_own_fields_alone():
    settings = parse_settings({"strategy": "ewc", "ewc_lambda": "3", "width": 8, "hops": 2})
    assert (settings.strategy.values["ewc_lambda"], settings.model.width) == (3.0, 8)
    assert settings.benchmark.fields.hops == 2 and "lwf_lambda" not in settings.strategy.values
    assert not hasattr(settings, "width") and not hasattr(settings.training, "width")


def test_settled_settings_travel_whole():
    settings = parse_settings({"benchmark": "classes", "strategy": "gem"}).settled(True)
    again = pickle.loads(pickle.dumps(settings))
    assert (again.flat, again.on_gpu) == (settings.flat, True)


def test_strategies_with_the_same_samples_share_a_dataset():
    keys = {
        strategy: dataset_key("data", parse_settings({"strategy": strategy}), 0)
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
