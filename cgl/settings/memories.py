"""How a grid sizes the strategies' memories: all alike, or each by its own rule.

`memory_budget` holds for every strategy, and is for each class unless `memory_per` says otherwise.
Without it a strategy follows its own defaults, which a name such as `gem.memory_budget` replaces.
"""

from cgl.api.memory import Memory
from cgl.settings.declaration import Declaration, Values

MEMORY_DEFAULTS: Values = Memory.Fields.parse({}).model_dump()
#: Among the values of `memory_budget`, the one that leaves each strategy its own.
EACH_ITS_OWN = "default"
#: The fields that sized single strategies' memories, each with its strategy.
FORMER_SIZES = {"gem_memory": "gem", "ergnn_budget": "ergnn", "continualgnn_memory": "continualgnn"}


def own_names(strategy: Declaration) -> dict[str, str]:
    """The names that set a field of this strategy's memory alone, each with that field.

    A plug-in also answers to those of the strategy that it derives from. Its own come last.
    """
    owners = filter(None, (strategy.base, strategy.name))
    fields = [field for field in MEMORY_DEFAULTS if field in strategy.fields]
    return {f"{owner}.{field}": field for owner in owners for field in fields}


def deciding_names(strategy: Declaration, given: Values) -> dict[str, str]:
    """By field, the one of the strategy's own names that decides it among the `given` ones."""
    own = own_names(strategy).items()
    return {field: name for name, field in own if name in given and field not in given}


def memory_values(strategy: Declaration, given: Values) -> Values:
    """What the `given` names imply for the strategy's memory, where they do not name its fields."""
    implied = {"memory_per": "class"} if "memory_budget" in given else {}
    return implied | {field: given[name] for field, name in deciding_names(strategy, given).items()}
