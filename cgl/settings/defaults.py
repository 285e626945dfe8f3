"""The defaults of the built-in fields, as data that a results folder can keep."""

from pydantic import BaseModel

from cgl.settings.declaration import Declaration, Presets, Values
from cgl.settings.memories import MEMORY_DEFAULTS
from cgl.settings.parts import COMMON_FIELDS
from cgl.settings.registry import built_in


class Defaults(BaseModel):
    """What a field is on one benchmark, if a grid does not name it."""

    values: Values
    #: By field and value, the other fields whose defaults this value replaces.
    presets: Presets = {}
    #: By strategy, its own defaults for the fields that it shares with others.
    strategies: dict[str, Values] = {}

    def under(self, given: Values) -> Values:
        """The defaults that the presets replace, where a grid gives these values."""
        found: Values = {}
        for field, presets in self.presets.items():
            found |= presets.get(str(given.get(field, self.values[field])), {})
        return found


def current_defaults(benchmark: Declaration) -> Defaults:
    """Those of this release."""
    values = {name: info.default for name, info in COMMON_FIELDS.items()} | MEMORY_DEFAULTS
    strategies: dict[str, Values] = {}
    for part in built_in():
        if part.kind == "strategy":
            own = part.defaults(benchmark.sample_kind)
            values = own | values
            apart = {n: own[n] for n in own if n in MEMORY_DEFAULTS or own[n] != values[n]}
            strategies |= {part.name: apart} if apart else {}
    if not benchmark.is_plugin:
        values |= benchmark.defaults(benchmark.sample_kind) | benchmark.common_defaults
    return Defaults(values=values, presets=benchmark.presets, strategies=strategies)
