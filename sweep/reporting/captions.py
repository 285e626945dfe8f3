"""Sentences that several captions share."""

from cgl.evaluation.definitions import sign_of
from sweep.reporting import words
from sweep.reporting.collapses import MARK, Collapses
from sweep.reporting.document import Marks
from sweep.reporting.view import View
from sweep.storage.reader import CellResult, Stored

OTHER_TESTS = "had different held-out sets, and only those with the same are ranked together."
NEAR_BEST = "†: cannot be told from the best."
OTHER_SCALE = "on another scale"


def heading(metric: str) -> str:
    """The metric's name, with an arrow that points to the better side."""
    return f"{metric} {'↑' if sign_of(metric) > 0 else '↓'}"


def other_name(view: View, *metrics: str) -> str:
    """What the benchmark's literature calls these metrics, where it has other names."""
    return " ".join(view.words.other_names.get(metric, "") for metric in metrics)


def over_seeds(view: View, what: str = "Mean ± std") -> str:
    """A sentence that says over how many seeds the entries are."""
    if view.seeds == 1:
        return "One seed (n = 1), so there is no ± and no test."
    return f"{what} over n = {view.seeds} seeds."


def covered(*views: View) -> str:
    """What the intervals and the tests take in beside the seeds, if anything."""
    cells = [cell for view in views for cell in view.cells]
    further = {
        "the luck of the search": any(len(cell.search) > 1 for cell in cells),
        "the chance in the test samples, which all seeds share": any(
            cell.without_groups for cell in cells
        ),
    }
    names = [name for name, applies in further.items() if applies]
    return f"Intervals and tests also cover {words.listed(names)}." if names else ""


def collapses(view: View) -> str:
    """What the notes on collapsed runs mean. Empty if no cell has one."""
    return Collapses.of(run for cell in view.cells for run in cell.runs).key


def without_gnn(view: View) -> str:
    """The names of the ranked methods that have no GNN, or nothing if there are none.

    Each is named by a label that no method with a GNN has, or else by all of its labels.
    """
    with_gnn = [cell for cell in view.methods if cell.settings.has_gnn]
    axes = [axis for axis in dict.fromkeys([view.method_axis, *view.axes]) if axis != "gnn"]
    names = []
    for cell in (each for each in view.methods if not each.settings.has_gnn):
        own = [a for a in axes if all(cell.labels[a] != each.labels[a] for each in with_gnn)]
        names.append(words.place({axis: cell.labels[axis] for axis in own[:1] or axes}))
    return words.listed(names) if names else ""


def shared_runs(view: View) -> str:
    """Sentences on the methods that have no GNN, and on those that ignore an axis."""
    cells, names = view.methods, without_gnn(view)
    sentences = [f"No GNN is used for {names}."] if names else []
    for axis in view.axes:
        if len({cell.labels[axis] for cell in cells}) < 2:
            continue
        reading = {cell.labels["strategy"] for cell in cells if axis not in cell.plan.idle_fields}
        if others := [c.labels["strategy"] for c in cells if c.labels["strategy"] not in reading]:
            names = words.listed(words.label("strategy", each).text for each in others)
            sentences.append(f"The runs of {names} are the same for every value of {axis}.")
    return " ".join(sentences)


def shortfall(view: View, cell: CellResult, metric: str = "") -> str:
    """The n of a cell that has fewer values than the view has seeds, and why."""
    n = len(cell.values(metric)) if metric else len(cell.done)
    return ", ".join(filter(None, [f"n = {n}" * (0 < n < view.seeds), causes(cell, metric)]))


def causes(cell: CellResult, metric: str = "") -> str:
    """Why seeds of the cell have no value. Empty if all have one."""
    if cell.search_failed:
        return "search failed"
    n = len(cell.values(metric)) if metric else len(cell.done)
    statuses = [run.status for run in cell.runs]
    one_class = any(each.one_class_tested for each in cell.done.values())
    counts = {
        "failed": statuses.count("failed"),
        "missing": statuses.count("missing"),
        "with one class" if one_class else "undefined": len(cell.done) - n,
    }
    return ", ".join(f"{count} {cause}" for cause, count in counts.items() if count)


def provenance(view: View) -> str:
    """The protocol, the data and any leak."""
    data = view.stored.datasets.values()
    names = words.listed("SYNTHETIC" if each.synthetic else each.name for each in data)
    sentences = f"Protocol: {view.words.protocol(view)}. Data: {names}.", leaks(view), told(view)
    return " ".join(filter(None, sentences))


def told(view: View) -> str:
    """A sentence if any strategy is told which test samples belong together."""
    used = {cell.settings.strategy.name for cell in view.cells if cell.told_test_groups}
    if not used:
        return ""
    names = words.listed(words.label("strategy", each).text for each in sorted(used))
    verb = "is" if len(used) == 1 else "are"
    return f"{words.LEAK}: {names} {verb} told which test samples belong to the same stage."


def leaks(view: View) -> str:
    """A sentence if the settings of any cell give the answer away."""
    by_cell = [cell.leaks for cell in view.cells]
    if not any(by_cell):
        return ""
    clauses = dict.fromkeys(clause for each in by_cell for clause in each)
    where = "" if all(each == by_cell[0] for each in by_cell) else " in some cells"
    return f"These settings LEAK{where}: {', and '.join(clauses)}."


def marks(*sweeps: Stored) -> Marks:
    """What `provenance` warns of, for the cells of these sweeps together."""
    leaking = [bool(cell.leaks) or cell.told_test_groups for each in sweeps for cell in each.cells]
    synthetic = any(each.manifest.synthetic for each in sweeps)
    if not any(leaking):
        return Marks("none", synthetic)
    return Marks("all cells" if all(leaking) else "some cells", synthetic)


def bold(*views: View) -> str:
    """What bold means, and which cells could not earn it."""
    cells = [cell for view in views for cell in view.cells]
    unranked = {
        "the references": any(cell.is_reference for cell in cells),
        f"cells with {MARK}": any(Collapses.of(cell.runs).lasting for cell in cells),
        f"those marked {words.LEAK}": any(any(map(view.is_favoured, view.cells)) for view in views),
    }
    names = [name for name, occurs in unranked.items() if occurs]
    return f"Bold: the best, apart from {words.listed(names)}." if names else "Bold: the best."
