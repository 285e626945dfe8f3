"""Add the ranges that strategies declare to a grid's search, so that no baseline goes untuned."""

from cgl.common.phrases import listed
from cgl.settings import Settings
from sweep.config.grid import Grid
from sweep.config.space import Choices, Range

#: How many values a grid search tries of a strategy's one strength, and of each of several. The
#: default comes first, so that a search which is cut short has tried it.
_VALUES_OF_ONE, _VALUES_OF_SEVERAL = 4, 3


def with_strengths(grid: Grid) -> Grid:
    """If the grid searches at all, also the declared range of each field that it leaves open."""
    searches = any(cell.points > 1 for cell in grid.cells)
    if grid.search_strengths is False or not searches:
        return grid
    added: dict[str, Choices] = {}
    untuned: dict[str, list[str]] = {}
    for cell in grid.cells:
        named = {*cell.fields, *grid.search}
        for settings in cell.corners():
            strategy, ranges = settings.strategy, _declared(settings, named)
            for name, own in ranges.items():
                if grid.sampler == "grid":
                    count = _VALUES_OF_ONE if len(ranges) == 1 else _VALUES_OF_SEVERAL
                    values = own.spread(count, settings.flat[name])
                    added[name] = _joined(added.get(name), values)
                else:
                    added[name] = _joined(added.get(name), own)
            fields = strategy.declared.fields
            if strategy.declared.is_plugin and not any(each.searched for each in fields.values()):
                numbers = [name for name in strategy.active if fields[name].type == "float"]
                if numbers and named.isdisjoint(numbers):
                    untuned[strategy.name] = numbers
    notes = [
        f"The plug-in {name} declares no range for {listed(fields, 'or')}, so the search leaves "
        "them at their defaults. Declare one with sweep.plugin.strength, or name it under [search]."
        for name, fields in untuned.items()
    ]
    return grid.changed(
        search=grid.search | added,
        strengths=[*grid.strengths, *added],
        notes=list(dict.fromkeys([*grid.notes, *notes])),
    )


def _declared(settings: Settings, named: set[str]) -> dict[str, Range]:
    """The ranges of the fields of the strategy and learner that bear on it, unless `named`."""
    return {
        name: Range.parse(spec.searched)
        for part in filter(None, (settings.strategy, settings.learner))
        for name, spec in part.declared.fields.items()
        if spec.searched and name not in named and name not in settings.idle_fields()
    }


def _joined(earlier: Choices | None, choices: Choices) -> Choices:
    """Strategies that share a field all search what any of them declares."""
    if isinstance(earlier, Range) and isinstance(choices, Range):
        low, high = min(earlier.low, choices.low), max(earlier.high, choices.high)
        return Range(low=low, high=high, log=earlier.log and choices.log)
    if isinstance(earlier, list) and isinstance(choices, list):
        return list(dict.fromkeys([*earlier, *choices]))
    return choices
