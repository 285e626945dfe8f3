"""What a reader must know before trusting any table."""

from itertools import combinations

from sweep.config.grid import Grid
from sweep.reporting import words
from sweep.reporting.collapses import MARK, UNRELIABLE, Collapses
from sweep.reporting.view import View
from sweep.search.luck import FEWEST_SETTINGS
from sweep.search.widening import check_ranges
from sweep.storage.reader import CellResult


def different_test_sets(view: View) -> str:
    """A sentence if cells that are compared had different test samples for one seed."""
    affected = sum(
        any(not a.is_tested_like(b) for a, b in combinations(group.cells, 2))
        for group in view.groups
    )
    if not affected:
        return ""
    some = f" in {affected} of {len(view.groups)} comparisons" * (affected < len(view.groups))
    return (
        f"The {view.other} were scored on different held-out sets{some}, so their differences "
        "reflect the test as well as the model."
    )


def range_note(cell: CellResult) -> str:
    """Why the cell's ranges may be too narrow, or nothing."""
    scores = [cell.validation(runs) for _, runs in cell.search]
    return check_ranges(cell.plan, cell.chosen, scores, cell.grid.objective).note


def _plugins_before_the_correction(view: View) -> list[str]:
    """Declarations have listed a strategy's hooks since then, so one without the list is older."""
    declared = (p for each in view.stored.manifests.values() for p in each.grid.plugins)
    older = {p.name for p in declared if p.kind == "strategy" and "hooks" not in p.model_fields_set}
    return sorted(older & {cell.settings.strategy.name for cell in view.cells})


def _mixed_cells(view: View) -> int:
    """How many cells mix engines or kinds of device over their seeds, as old formats allowed."""
    done = (cell.done_rows.values() for cell in view.cells)
    return sum(len({(row["engine"], row["device"]) for row in rows}) > 1 for rows in done)


def left_out(grid: Grid) -> str:
    """What a time limit has cut from the grid, or nothing if it is whole."""
    if not (effort := grid.effort):
        return ""
    whole = grid.before_widening()
    most = max(map(whole.tries, whole.cells))
    cuts = {
        f"{most - effort.settings} of up to {most} settings": effort.settings < most,
        "the race of the best settings": most > 1 and whole.races and not effort.racing,
        f"{grid.seeds - effort.seeds} of {grid.seeds} seeds": effort.seeds < grid.seeds,
        "the wider ranges": bool(grid.narrow),
    }
    names = words.listed(name for name, is_cut in cuts.items() if is_cut)
    return (
        f"To end within its time limit, the sweep left out {names}, in every cell alike. The same "
        "command without the limit goes on to the whole table."
    )


def warnings(view: View) -> list[str]:
    """All warnings that apply, the gravest first."""
    manifests = view.stored.manifests.values()
    found = []
    if view.stored.manifest.synthetic:
        found.append("The data are SYNTHETIC: these results say nothing about a real network.")
    if names := _plugins_before_the_correction(view):
        found.append(
            f"The results of {words.listed(names)} may be wrong. They are from a release that "
            "miscomputed some plug-ins' soft targets and pulls. Run the sweep's command again: it "
            "repeats the plug-ins' trials."
        )
    older = (each.grid.plugins for each in manifests if "plug-ins" not in each.behaviour)
    if names := [part.name for parts in older for part in parts if part.kind != "reader"]:
        found.append(
            f"The results of {words.listed(names)} may be wrong. They are from a release in which "
            "the order of held-out samples could tell a plug-in their labels, and some hooks and "
            "weights had no effect. Run the sweep's command again: it repeats those trials."
        )
    for manifest in manifests:
        found += [
            f"The results of {words.label('strategy', name).text} may be wrong. They are from a "
            f"release in which it {fault}. Run the sweep's command again to correct them."
            for name, fault in manifest.corrected_faults().items()
        ]
    if mixed := _mixed_cells(view):
        found.append(
            f"In {words.counted(mixed, 'cell')}, the seeds ran on different engines or kinds of "
            "device. Run the sweep's command again to bring them onto one."
        )
    found += filter(None, (left_out(each.grid) for each in manifests))
    runs = view.stored.runs()
    if failed := sum(run.status == "failed" for run in runs):
        found.append(
            f"{words.counted(failed, 'trial')} failed; the column error of trials.parquet says "
            "why. A mean is over the seeds that finished, which may flatter it."
        )
    open_cells = sum(
        not cell.search_failed and any(run.status == "missing" for run in cell.runs)
        for cell in view.cells
    )
    if open_cells:
        found.append(
            f"The sweep is not finished: {open_cells} of {len(view.cells)} cells have trials "
            "missing. Its command continues it."
        )
    collapses = Collapses.of(run for cell in view.cells for run in cell.runs)
    if collapses.lasting:
        found.append(
            f"{len(collapses.lasting)} of the {words.counted(len(collapses.runs), 'run')} behind "
            f"the tables collapsed to predicting one class; {MARK} marks their cells. {UNRELIABLE}"
        )
    if caution := different_test_sets(view):
        remedy = view.words.shared_test_remedy if view.compare == "strategy" else ""
        found.append(f"{caution} {remedy}".rstrip())
    sampled = [
        cell for cell in view.cells if cell.chosen and 0 < len(cell.search) < cell.plan.points
    ]
    if weak := sum(len(cell.search) < FEWEST_SETTINGS or not cell.grid.races for cell in sampled):
        found.append(
            f"In {weak} of {len(view.cells)} cells the search drew fewer than {FEWEST_SETTINGS} "
            "settings, or had no race. It can then miss the good ones altogether, and intervals "
            "and tests understate that. Run a larger search before you base a claim on those cells."
        )
    if narrow := sum(bool(range_note(cell)) for cell in view.cells):
        widened = any(cell.narrow for cell in view.cells)
        found.append(
            f"In {narrow} of {len(view.cells)} cells the chosen setting lies at the edge of a "
            "range or the search was flat, so a wider search may do better. The table of chosen "
            f"settings says where, and {'--set' if widened else '--widen'} widens those ranges."
        )
    return found + data_notes(view)


def data_notes(view: View) -> list[str]:
    """What the user was told about the data."""
    several = len(view.stored.datasets) > 1  # a sweep of several has named them in its notes
    notes = (
        f"{each.data}: " * (several and len(each.datasets) == 1) + note
        for each in view.stored.manifests.values()
        for note in each.notes
    )
    return list(dict.fromkeys(notes))
