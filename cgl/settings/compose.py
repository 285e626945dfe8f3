"""Builds the class `Settings` from the fields that benchmarks, strategies and plug-ins declare."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import create_model

from cgl.errors import InputError
from cgl.settings.common import CommonSettings
from cgl.settings.declaration import Declaration, FieldSpec
from cgl.settings.registry import built_in

# A plug-in cannot use the names below. Any other name must stay open to it for good, also after a
# built-in part or field has come to have it: there the plug-in's own takes its place.
_RESERVED = """
seeds sampler budget search_seeds objective references description variant trial phase status error
seed settings dataset_key exam device host processor train_seconds steps samples_held searched
val_acc val_bwt val_fm val_pm val_loss metric mean std n failed
""".split()  # noqa: SIM905
_TAKEN_NAMES = """
ccc continualgnn ergnn ewc gem kar lwf majority mas naive no_graph retraining twp benchmark nodes
sequence gcn gat gatv2 gin sage torch graphed compiled none sklearn
""".split()  # noqa: SIM905
_TAKEN_FIELDS = """
benchmark dataset reader stages partition component edges drop_old_to_old hops max_neighbours
degrees val_share test_share split_seed subsample protocol label_feature split heldout train_graph
negatives balance features train_nodes kar_balance importance importance_nodes ewc_lambda lwf_lambda
lwf_temperature twp_lambda_loss twp_lambda_topology twp_beta mas_lambda gem_memory gem_margin
ergnn_budget ergnn_sampler ergnn_distance continualgnn_detect continualgnn_ratio continualgnn_memory
continualgnn_lambda continualgnn_p continualgnn_alpha ccc_history ccc_encoder ccc_condenser ccc_hops
ccc_ratio ccc_max_nodes ccc_edge_threshold ccc_match_threshold ccc_width ccc_epochs ccc_lr cgc_tau
cgc_augment strategy gnn engine deterministic epochs lr batch_size width heads dropout
""".split()  # noqa: SIM905


def settings_type(plugins: Sequence[Declaration]) -> type[CommonSettings]:
    """The class of the settings of a grid that has these plug-ins."""
    return _composed(tuple(each.model_dump_json() for each in plugins))


@cache
def _composed(texts: tuple[str, ...]) -> type[CommonSettings]:
    plugins = [Declaration.model_validate_json(text) for text in texts]
    fields: dict[str, FieldSpec] = {}
    for part in built_in():
        for name, spec in part.fields.items():
            if not _share(fields, name, spec, part):
                raise TypeError(f"{part.name} declares {name} differently from another part")
    shadowed = _add_plugins(fields, plugins)
    definitions: Any = {name: spec.definition() for name, spec in fields.items()}
    composed: Any = create_model("Settings", __base__=CommonSettings, **definitions)
    composed.declared_parts = {(each.kind, each.name): each for each in [*built_in(), *plugins]}
    composed.plugins, composed.shadowed_fields = {each.name: each for each in plugins}, shadowed
    composed.__reduce__ = lambda self: (_restored, (texts, self.model_dump()))
    return composed


def _share(fields: dict[str, FieldSpec], name: str, spec: FieldSpec, part: Declaration) -> bool:
    """Add a field, and return whether it agrees with any earlier one of its name.

    Benchmarks need only agree on the type: each applies its own default and limits.
    """
    first = fields.setdefault(name, spec)
    if part.kind != "benchmark" or first.type != spec.type:
        return first == spec
    choices = (
        list(dict.fromkeys(first.choices + spec.choices)) if first.choices and spec.choices else []
    )
    fields[name] = first.model_copy(update={"choices": choices})
    return True


def _add_plugins(fields: dict[str, FieldSpec], plugins: list[Declaration]) -> dict[str, Any]:
    """Add their fields. Returns the default of each built-in field that one of them replaces."""
    defaults = {name: each.default for name, each in (CommonSettings.model_fields | fields).items()}
    kinds = {name: part.kind for part in built_in() for name in part.fields}
    names, shadowed = {*_TAKEN_NAMES, *_RESERVED}, {}
    for part in plugins:
        if part.name in names:
            raise InputError(f"the name {part.name} is taken; give the plug-in another")
        names.add(part.name)
        for name, spec in part.fields.items():
            if (
                name not in shadowed
                and kinds.get(name) == part.kind
                and _share(fields, name, spec, part)
            ):
                continue  # it derives from a built-in part, or has a field in common with one
            taken = name in {*_TAKEN_FIELDS, *_RESERVED} or hasattr(CommonSettings, name)
            if not taken and name in defaults and name not in shadowed:
                shadowed[name], fields[name] = defaults[name], spec
            if taken or not _share(fields, name, spec, part):  # a family may share its fields
                raise InputError(f"{part.name}: the field {name} is taken; try {part.name}_{name}")
    return shadowed


def _restored(texts: tuple[str, ...], values: dict[str, Any]) -> CommonSettings:
    return _composed(texts).model_construct(**values)
