"""Joins the fields that all parts declare into the one set of flat names that users write."""

from collections.abc import Sequence

from cgl.common.errors import InputError
from cgl.settings.declaration import Declaration, FieldSpec
from cgl.settings.parts import COMMON_FIELDS
from cgl.settings.registry import built_in, spec_of

#: The keys of a grid and the columns of stored tables, which stand beside the fields.
_RESERVED = """
seeds sampler budget search_seeds objective references description variant trial phase status error
seed settings dataset_key test_digest device host processor train_seconds steps samples_held
searched val_acc val_bwt val_fm val_pm val_loss metric mean std n failed
""".split()  # noqa: SIM905
#: The fields that choose a trial's parts. A plug-in's field can take the name of any other.
_CHOOSERS = ("benchmark", "dataset", "reader", "strategy", "gnn", "engine")


def flat_fields(plugins: Sequence[Declaration]) -> tuple[dict[str, FieldSpec], set[str]]:
    """Every field by its name, and the names that a plug-in has taken from a built-in field."""
    fields = {name: spec_of(name, info) for name, info in COMMON_FIELDS.items()}
    for part in built_in():
        for name, spec in part.fields.items():
            if not _share(fields, name, spec, part):
                raise TypeError(f"{part.name} declares {name} differently from another part")
    return fields, _add_plugins(fields, plugins)


def _share(fields: dict[str, FieldSpec], name: str, spec: FieldSpec, part: Declaration) -> bool:
    """Add a field, and return whether it agrees with any earlier one of its name.

    Each part applies its own default. Benchmarks also apply their own limits, so they need only
    agree on the type.
    """
    first = fields.setdefault(name, spec)
    if part.kind != "benchmark" or first.type != spec.type:
        return (first.type, first.choices, first.bounds) == (spec.type, spec.choices, spec.bounds)
    choices = (
        list(dict.fromkeys(first.choices + spec.choices)) if first.choices and spec.choices else []
    )
    fields[name] = first.model_copy(update={"choices": choices})
    return True


def _add_plugins(fields: dict[str, FieldSpec], plugins: Sequence[Declaration]) -> set[str]:
    built_in_names = set(fields)
    taken_over: set[str] = set()
    kinds = {name: part.kind for part in built_in() for name in part.fields}
    names = set(_RESERVED)
    for part in plugins:
        if part.name in names:
            raise InputError(f"the name {part.name} is taken; give the plug-in another")
        names.add(part.name)
        for name, spec in part.fields.items():
            same_kind = name not in taken_over and kinds.get(name) == part.kind
            if same_kind and _share(fields, name, spec, part):
                continue  # it derives from a built-in part, or has a field in common with one
            refused = name in {*_CHOOSERS, *_RESERVED}
            if not refused and name in built_in_names - taken_over:
                taken_over.add(name)
                fields[name] = spec
            if refused or not _share(fields, name, spec, part):  # a family may share its fields
                raise InputError(f"{part.name}: the field {name} is taken; try {part.name}_{name}")
    return taken_over
