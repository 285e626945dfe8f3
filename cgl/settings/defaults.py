"""The defaults of the built-in fields, as data that a results folder can keep."""

from pydantic import BaseModel

from cgl.api.memory import DEFAULT_BUDGET
from cgl.settings.declaration import Declaration, Presets, Values
from cgl.settings.parts import COMMON_FIELDS
from cgl.settings.registry import built_in


class Defaults(BaseModel):
    """What a field is on one benchmark, if a grid does not name it."""

    values: Values
    #: By field and value, the other fields whose defaults this value replaces.
    presets: Presets = {}

    def under(self, given: Values) -> Values:
        """The defaults that the presets replace, where a grid gives these values."""
        found: Values = {}
        for field, presets in self.presets.items():
            found |= presets.get(str(given.get(field, self.values[field])), {})
        return found


def current_defaults(benchmark: Declaration) -> Defaults:
    """Those of this release."""
    values = {name: info.default for name, info in COMMON_FIELDS.items()}
    for part in built_in():
        if part.kind == "strategy":
            values |= part.defaults(benchmark.sample_kind)
    if not benchmark.is_plugin:
        values |= benchmark.defaults(benchmark.sample_kind) | benchmark.common_defaults
    return Defaults(values=values, presets=benchmark.presets)


def memory_default(strategy: Declaration) -> Values:
    """A strategy that has no field of its own for its memory's size needs a budget."""
    has_no_size = "memory_budget" in strategy.fields and not strategy.memory_field
    return {"memory_budget": DEFAULT_BUDGET} if has_no_size else {}
