"""`Settings`, extended by the names and fields that plug-ins declare."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import create_model

from cgl import strategies
from cgl.errors import InputError
from cgl.identity import BEHAVIOUR
from cgl.plugins.adapter import strategy_type
from cgl.plugins.declaration import Declaration
from cgl.settings import Settings

#: Names that grids and stored tables use for something else.
_RESERVED = {
    *("seeds", "sampler", "budget", "search_seeds", "objective", "references", "description"),
    *("variant", "trial", "phase", "status", "error", "seed", "settings", "dataset_key", "exam"),
    *("device", "host", "processor", "train_seconds", "steps", "samples_held", "searched"),
    *("val_acc", "val_bwt", "val_fm", "val_pm", "val_loss", "metric", "mean", "std", "n", "failed"),
}


def settings_type(declared: Sequence[Declaration]) -> type[Settings]:
    """The class of the settings of a grid that has these plug-ins."""
    return _extended(tuple(each.model_dump_json() for each in declared)) if declared else Settings


@cache
def _extended(texts: tuple[str, ...]) -> type[Settings]:
    declared = [Declaration.model_validate_json(text) for text in texts]
    names = {*strategies.known(), *BEHAVIOUR, *_RESERVED}
    fields: dict[str, Any] = {}
    for each in declared:
        if each.name in names:
            raise InputError(f"the name {each.name} is taken; give the plug-in another")
        names.add(each.name)
        for name, spec in each.fields.items():
            taken = name in {*Settings.model_fields, *_RESERVED} or hasattr(Settings, name)
            if taken or fields.setdefault(name, spec) != spec:  # a family may share its fields
                raise InputError(f"{each.name}: the field {name} is taken; try {each.name}_{name}")
    definitions = {name: spec.definition() for name, spec in fields.items()}
    extended: Any = create_model("Settings", __base__=Settings, **definitions)
    extended.plugins = {each.name: each for each in declared}
    extended.methods = strategies.known() | {
        each.name: strategy_type(each) for each in declared if each.kind == "strategy"
    }
    extended.__reduce__ = lambda self: (_restored, (texts, self.model_dump()))
    return extended


def _restored(texts: tuple[str, ...], values: dict[str, Any]) -> Settings:
    return _extended(texts).model_construct(**values)
