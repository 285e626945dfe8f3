"""What the tables and figures of one report call each value of an axis."""

from dataclasses import replace

from sweep.config.dyglib import learns_online
from sweep.reporting import words
from sweep.reporting.document import Entry
from sweep.reporting.sections.own_tables import names_of
from sweep.reporting.view import View


def display_names(view: View) -> words.Names:
    """The plug-ins' display names, and over them those of the paper's tables, the first on top.

    A reference row carries a note wherever a table names it. So does a strategy that is told the
    test groups, and a row that learns online, unless its name or the axis `online` says so.
    """
    plugins = (p for each in view.stored.manifests.values() for p in each.grid.plugins)
    names = {(p.kind, p.name): Entry(p.display_name or p.name, typed=p.name) for p in plugins}
    found: words.Names = {(str(kind), name): entry for (kind, name), entry in names.items()}
    if view.methods and not any(cell.settings.has_gnn for cell in view.cells):
        found["gnn", view.levels["gnn"][0]] = Entry("No GNN")  # its label is the field's default
    for spec in reversed(list(view.tables.values())):
        found |= {key: replace(entry, typed=key[1]) for key, entry in names_of(spec).items()}
    with words.naming(found):
        for (axis, value), notes in _notes(view).items():
            name = words.label(axis, value)
            note = ", ".join(each for each in notes if not name.text.endswith(f"({each})"))
            found[axis, value] = replace(name, note=note, reference=words.REFERENCE in notes)
    return found


def _notes(view: View) -> dict[tuple[str, str], list[str]]:
    """By axis and typed value."""
    found: dict[tuple[str, str], list[str]] = {}
    for cell in view.cells:
        notes = []
        if learns_online(cell.settings) and "online" not in view.axes:
            variant = cell.grid.variants.get(cell.labels.get("variant", ""), {})
            axis = "variant" if "online" in variant else view.method_axis
            if not words.label(axis, cell.labels[axis]).text.endswith("-online"):
                notes.append((axis, words.ONLINE))
        for axis in sorted({"strategy", view.method_axis} & cell.labels.keys()):
            if cell.told_test_groups:
                notes.append((axis, words.LEAK))
            is_also_ranked = any(each.labels[axis] == cell.labels[axis] for each in view.methods)
            if cell.is_reference and not is_also_ranked:
                notes.append((axis, words.REFERENCE))
        for axis, note in notes:
            if note not in (own := found.setdefault((axis, words.typed(cell.labels[axis])), [])):
                own.append(note)
    return found
