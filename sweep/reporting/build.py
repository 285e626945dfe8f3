"""Put the sections together, and turn them into files."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sweep.config.dyglib import learns_online
from sweep.reporting import captions, words
from sweep.reporting.cautions import warnings
from sweep.reporting.document import Document, Entry, Section
from sweep.reporting.figures.fonts import families
from sweep.reporting.figures.losses import learning_curves
from sweep.reporting.figures.stages import by_stage, matrices
from sweep.reporting.formats import latex, text
from sweep.reporting.formats.page import page
from sweep.reporting.formats.sheets import csv
from sweep.reporting.sections.across import across_settings
from sweep.reporting.sections.beaten import beaten_by_references
from sweep.reporting.sections.comparisons import comparisons
from sweep.reporting.sections.convergence import convergence
from sweep.reporting.sections.cost import cost
from sweep.reporting.sections.dyglib import beside_dyglib
from sweep.reporting.sections.future import next_stages
from sweep.reporting.sections.leaks import leak_audit
from sweep.reporting.sections.methods import methods
from sweep.reporting.sections.own_tables import names_of, own_tables
from sweep.reporting.sections.published import published
from sweep.reporting.sections.quality import further_metrics, main_results, overview, stage_by_stage
from sweep.reporting.sections.rare_classes import rare_classes
from sweep.reporting.sections.references import references
from sweep.reporting.sections.search import chosen_settings
from sweep.reporting.sections.sensitivity import sensitivities
from sweep.reporting.sections.transfer import transfer
from sweep.reporting.uncertainty import search_variances
from sweep.reporting.view import View
from sweep.storage.parallel import in_parallel

_RESULTS = (
    own_tables,
    main_results,
    leak_audit,
    further_metrics,
    transfer,
    rare_classes,
    comparisons,
    across_settings,
    cost,
)
_OF_THE_PAST = (transfer, rare_classes, convergence)
_STAGE_BY_STAGE = tuple(partial(stage_by_stage, f) for f in (by_stage, matrices, learning_curves))
_CELLS_FOR_A_PROCESS = 5
_Part = Callable[[View], Section]


def build(view: View) -> Document:
    """The whole report."""
    stored = view.stored
    grids = words.listed(each.grid_name for each in stored.manifests.values())
    names = words.listed(each.name for each in stored.datasets.values())
    data = "SYNTHETIC data" if stored.manifest.synthetic else names
    with words.naming(_names(view)):
        sections = _sections(view)
        sections.append(methods(view, [table for each in sections for table in each.tables]))
        sections.append(references(view))
        provenance = captions.provenance(view)
    return Document(
        title=f"Results of {grids} on {data}",
        key=_key(view),
        provenance=provenance,
        marks=captions.marks(stored),
        warnings=warnings(view),
        sections=[each for each in sections if each.paragraphs or each.tables or each.figures],
    )


def _sections(view: View) -> list[Section]:
    """The sections with results. Drawing takes most of the time, so those that draw go first."""
    looks_back = "ACC" in view.words.metrics  # whether stages are scored after their training
    stages: tuple[_Part, ...] = _STAGE_BY_STAGE if looks_back else (next_stages,)
    parts = (chosen_settings, *stages, convergence, sensitivities, *_RESULTS[::-1], _overview)
    parts = tuple(each for each in parts if looks_back or each not in _OF_THE_PAST)
    families()  # before the processes fork, so that they share the fonts' files
    for cell in view.cells:  # and these, which most sections need
        search_variances(cell)
    jobs = [partial(each, view) for each in parts]
    made = dict(zip(parts, in_parallel(jobs, len(view.cells) // _CELLS_FOR_A_PROCESS), strict=True))
    figures = [figure for each in stages for figure in made[each].figures]
    return [
        replace(made[_overview], figures=figures[:1]),
        beside_dyglib(view),
        *(made[each] for each in _RESULTS if each in made),
        *(published(view) if looks_back else ()),
        made[chosen_settings],
        made[sensitivities],
        replace(made[stages[0]], figures=figures[1:]),
        *([made[convergence]] if looks_back else ()),
    ]


def _overview(view: View) -> Section:
    return Section("Overview", beaten_by_references(view), [overview(view)], figures_first=True)


def _names(view: View) -> words.Names:
    """The plug-ins' display names, and over them those of the paper's tables, the first on top.

    A strategy that is told the test groups carries a note wherever a table names it. So does a
    row that learns online, unless its name or the axis `online` says so.
    """
    plugins = (p for each in view.stored.manifests.values() for p in each.grid.plugins)
    names = {(p.kind, p.name): Entry(p.display_name or p.name, typed=p.name) for p in plugins}
    found: words.Names = {(str(kind), name): entry for (kind, name), entry in names.items()}
    if view.methods and not any(cell.settings.has_gnn for cell in view.cells):
        found["gnn", view.levels["gnn"][0]] = Entry("No GNN")  # its label is the field's default
    for spec in reversed(list(view.tables.values())):
        found |= {key: replace(entry, typed=key[1]) for key, entry in names_of(spec).items()}
    with words.naming(found):
        for cell in (each for each in view.cells if learns_online(each.settings)):
            variant = cell.grid.variants.get(cell.labels.get("variant", ""), {})
            axis = "variant" if "online" in variant else view.method_axis
            name = words.label(axis, cell.labels[axis])
            if "online" not in view.axes and not name.text.endswith("-online"):
                found[axis, words.typed(cell.labels[axis])] = replace(name, note=words.ONLINE)
        for cell in (each for each in view.cells if each.told_test_groups):
            for axis in {"strategy", view.method_axis} & cell.labels.keys():
                name = words.label(axis, cell.labels[axis])
                found[axis, words.typed(cell.labels[axis])] = replace(name, note=words.LEAK)
    return found


def _key(view: View) -> str:
    """Names the sweep in LaTeX labels. More seeds or a larger budget do not change it."""
    manifests, design = view.stored.manifests.values(), {"fixed", "axes", "variants", "search"}
    parts = [
        each.data_fingerprint + each.grid.model_dump_json(include=design) for each in manifests
    ]
    name = re.sub("[^a-z0-9]+", "-", view.stored.manifest.grid_name.lower())
    return f"{name}-{hashlib.sha256(''.join(parts).encode()).hexdigest()[:6]}"


def files(document: Document) -> dict[str, bytes]:
    """The content of the report's folder, by relative path."""
    texts = {
        "index.html": page(document),
        "report.md": text.markdown(document),
        "report.tex": latex.document(document),
    }
    for table in document.tables:
        texts[f"tables/{table.name}.md"] = text.markdown_table(table, document)
        texts[f"tables/{table.name}.tex"] = latex.table(table, document)
        texts[f"tables/{table.name}.csv"] = csv(table.data, table.foreign or document.marks)
    drawn = {}
    for section in document.sections:
        texts |= {f"{n}.csv": csv(each, document.marks) for n, each in section.sheets.items()}
        texts |= section.texts
        for figure in section.figures:
            drawn[f"figures/{figure.name}.pdf"] = figure.pdf
            drawn[f"figures/{figure.name}.png"] = figure.png
    return {name: each.encode() for name, each in texts.items()} | drawn
