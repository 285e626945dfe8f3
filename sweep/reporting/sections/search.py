"""What the search chose."""

import math

from sweep.reporting import captions, words
from sweep.reporting.cautions import range_note
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.figures.search import landscapes
from sweep.reporting.inference import Estimate, differences
from sweep.reporting.layout import Filled, Line, listing, over_seeds, value
from sweep.reporting.sections.importance import field_importances
from sweep.reporting.view import View
from sweep.storage.reader import CellResult, Run
from sweep.storage.trial import validation_score

_RANGES = (
    "Ranges: the fields in which it lies at an edge, or flat if all settings scored about the same."
)


def chosen_settings(view: View) -> Section:
    """The winner of each cell, and its validation score."""
    cells = [cell for cell in view.cells if cell.plan.space]
    if not cells:
        return Section("Search", ["Nothing was searched: every setting is fixed by the grid."])
    fields = list(dict.fromkeys(name for cell in cells for name in cell.plan.space))
    objective, estimated = cells[0].grid.objective, "estimated " * cells[0].grid.races
    lines: list[Line] = [(view.named(cell), _places(cell, fields)) for cell in cells]
    key = Collapses.of(run for cell in cells for run in _winning_runs(cell)).key
    table = listing(
        lines,
        name="chosen",
        title="Chosen settings",
        caption=f"The setting with the best {estimated}validation {objective}, with its mean score "
        f"in percent and the number of seeds behind that. Test scores played no part. {_RANGES}"
        + (f" The notes are about its search runs. {key}" if key else ""),
        details=f"Ties in the search go to {_tie_break(cells)}. Being the best of several, "
        "the chosen setting's validation score is biased in its favour. Chosen values are rounded "
        "to four digits; the CSV file has them whole.",
        terminal=True,
    )
    tables = [table, *_narrow_and_wide(view), *field_importances(view)]
    return Section("Search", tables=tables, figures=landscapes(view))


def _narrow_and_wide(view: View) -> list[Table]:
    """One table, if any cell's search has been widened."""
    metric, lines = view.main[0], []
    for cell in view.cells:
        if narrow := cell.narrow:
            places = {}
            for side, each in {"Narrow": narrow, "Wide": cell}.items():
                chosen = ", ".join(f"{n} = {_rounded(v)}" for n, v in (each.chosen or {}).items())
                places[f"{side} / setting"] = value(chosen, chosen)
                places[f"{side} / {captions.heading(metric)}"] = over_seeds(view, each, metric)
            gaps = differences(cell.values(metric), narrow.values(metric))
            change = Estimate.of(gaps.values())
            entry = Entry(words.with_interval(change, metric, difference=True))
            lines.append(
                (view.named(cell), places | {"Change": Filled(entry, change.columns(100))})
            )
    if not lines:
        return []
    table = listing(
        lines,
        name="widened",
        title="The narrow search beside the wide one, in percent",
        caption=f"{captions.over_seeds(view)} All other tables have the wide search. The change is "
        "that between these two settings, paired by seed, with its 95% interval over the seeds. "
        f"{captions.collapses(view)}",
        terminal=True,
        lead=1,
    )
    return [table]


def _rounded(chosen: object) -> str:
    return f"{chosen:.4g}" if isinstance(chosen, float) else words.typed(chosen)


def _tie_break(cells: list[CellResult]) -> str:
    """What decided ties. A trial that ranks its samples has no validation loss to do that."""
    runs = (run for cell in cells for run in cell.search_runs)
    losses = [validation_score(run.row, "loss") for run in runs if run.row and run.measures]
    if losses and all(map(math.isnan, losses)):
        return "the setting that was tried first"
    return "the lower validation loss"


def _winning_runs(cell: CellResult) -> list[Run]:
    return [run for point, runs in cell.search if point == cell.chosen for run in runs]


def _places(cell: CellResult, fields: list[str]) -> dict[str, Filled]:
    places = {}
    for name in fields:
        chosen = (cell.chosen or {}).get(name)
        places[name] = value(words.NOTHING if chosen is None else _rounded(chosen), chosen)
    score = cell.validation(_winning_runs(cell))
    tried = [runs for _, runs in cell.first_runs if all(run.row for run in runs)]
    failed = sum(any(run.status == "failed" for run in runs) for runs in tried)
    left = cell.grid.tries(cell.plan) - len(tried)
    pruned = sum(any(run.status == "pruned" for run in runs) for runs in tried)
    counts = {"": len(tried), "failed": failed, "missing": left, "pruned": pruned}
    note = ", ".join(f"{count} {state}" for state, count in counts.items() if state and count)
    collapses = Collapses.of(_winning_runs(cell))
    entry = collapses.marked(Entry(words.percent(score)))
    return places | {
        f"Validation {cell.grid.objective}": Filled(entry, {"": 100 * score} | collapses.columns()),
        "Seeds": value(str(seeds := len(_winning_runs(cell))), seeds),
        "Tried": Filled(Entry(str(len(tried)), note=note), counts),
        "Ranges": value(ranges := range_note(cell), ranges),
    }
