"""A plug-in keeps its names, whatever the built-in parts are called."""

import pytest

from cgl.common.errors import InputError
from cgl.settings import schema_of
from cgl.settings.declaration import Declaration, FieldSpec
from sweep.storage.trial import Trial


def schema_with(kind, name, **fields):
    specs = {each: FieldSpec(type=type(v).__name__, default=v) for each, v in fields.items()}
    return schema_of([Declaration(kind=kind, name=name, digest="ab", fields=specs)])


def test_a_plugin_replaces_a_built_in_strategy_of_its_name_and_that_is_said():
    schema = schema_with("strategy", "ewc")
    assert schema.parse({"strategy": "ewc"}).strategy.declared.is_plugin
    assert schema.notes() == ["The plug-in ewc replaces the built-in strategy."]


def test_a_plugins_field_leaves_the_built_in_one_at_its_default_and_that_is_said():
    schema = schema_with("strategy", "mine", lr=1.0, balance="odd", memory_budget=5)
    given = {"lr": 3.0, "balance": "even", "memory_budget": 7, "protocol": "paper"}
    mine, gem = (schema.parse(given | {"strategy": each}) for each in ("mine", "gem"))
    assert (mine.strategy.values["lr"], mine.training.lr, gem.training.lr) == (3.0, 0.005, 0.005)
    assert (gem.strategy.values["memory_budget"], gem.flat["memory_per"]) == (100, "stage")
    assert Trial.plan("data", "confirm", mine.settled(), 0).row()["balance"] == "cut"
    assert (
        len(schema.notes()) == 3 and "a value for lr goes to the plug-in alone" in schema.notes()[0]
    )


@pytest.mark.parametrize(
    ("kind", "name", "fields"),
    [("gnn", "gcn", {}), ("strategy", "mine", {"engine": "v8"}), ("strategy", "mine", {"seed": 1})],
)
def test_the_names_that_choose_parts_or_head_columns_are_refused(kind, name, fields):
    with pytest.raises(InputError, match="is taken"):
        schema_with(kind, name, **fields)
