"""A rough guess at a trial's length, to put long ones first and to weigh the work that is left."""

import math
import statistics

from cgl.settings import Settings
from sweep.config.grid import Cell
from sweep.config.space import Range

_CENTRES = {"new": 1, "reappearing": 3, "all": 8}
_TORCH = 20
_WITHOUT_GNN = 30


def epoch_cost(settings: Settings) -> float:
    """The cost of one epoch, given settled settings. It has no unit: only ratios matter."""
    if not settings.has_gnn:
        return _WITHOUT_GNN
    engine = _TORCH if settings.training.on_torch else 1
    gnn = settings.gnn.relative_cost if settings.gnn else 1
    return gnn * _CENTRES[settings.strategy.declared.centres] * engine


def epochs_of(settings: Settings) -> int:
    """An estimator is fitted once, which counts as one epoch."""
    return settings.training.epochs if settings.has_gnn else 1


def cost(settings: Settings) -> float:
    """The cost of a whole trial."""
    return epochs_of(settings) * epoch_cost(settings)


def usual_epochs(cell: Cell) -> float:
    """The mean number of epochs that the cell's search may draw."""
    choices = cell.space.get("epochs") or [epochs_of(next(cell.corners()))]
    if not isinstance(choices, Range):
        return statistics.fmean(choices)
    low, high = choices.low, choices.high
    return (high - low) / math.log(high / low) if choices.log else (low + high) / 2
