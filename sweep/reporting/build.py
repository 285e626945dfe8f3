"""Put the sections together, and turn them into files."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

from sweep.reporting import captions, words
from sweep.reporting.cautions import data_notes, warnings
from sweep.reporting.document import Document, Section
from sweep.reporting.figures import reuse
from sweep.reporting.figures.fonts import families
from sweep.reporting.figures.losses import learning_curves
from sweep.reporting.figures.stages import by_stage, matrices
from sweep.reporting.formats import latex, text
from sweep.reporting.formats.page import page
from sweep.reporting.formats.sheets import csv
from sweep.reporting.sections.across import across_settings
from sweep.reporting.sections.answer import answer
from sweep.reporting.sections.comparisons import comparisons
from sweep.reporting.sections.convergence import convergence
from sweep.reporting.sections.cost import cost
from sweep.reporting.sections.dyglib import beside_dyglib
from sweep.reporting.sections.future import next_stages
from sweep.reporting.sections.leaks import leak_audit
from sweep.reporting.sections.methods import methods
from sweep.reporting.sections.names import display_names
from sweep.reporting.sections.own_tables import own_tables
from sweep.reporting.sections.published import published
from sweep.reporting.sections.quality import further_metrics, main_results, stage_by_stage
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
    answer,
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
    with words.naming(display_names(view)):
        by_question = _sections(view)
        tables = [table for each in chain(*by_question.values()) for table in each.tables]
        by_question["How was it done?"] = [methods(view, tables), references(view)]
        provenance = captions.provenance(view)
    return Document(
        title=f"Results of {grids} on {data}",
        key=_key(view),
        provenance=provenance,
        marks=captions.marks(stored),
        warnings=warnings(view),
        notes=data_notes(view),
        sections=[
            replace(each, question=question)
            for question, sections in by_question.items()
            for each in sections
            if each.paragraphs or each.tables or each.figures
        ],
    )


def _sections(view: View) -> dict[str, list[Section]]:
    """The sections with results, by the question that they answer.

    Drawing takes most of the time, so those that draw are made first.
    """
    looks_back = "ACC" in view.words.metrics  # whether stages are scored after their training
    stages: tuple[_Part, ...] = _STAGE_BY_STAGE if looks_back else (next_stages,)
    parts = (chosen_settings, *stages, convergence, sensitivities, *_RESULTS[::-1])
    parts = tuple(each for each in parts if looks_back or each not in _OF_THE_PAST)
    families()  # before the processes fork, so that they share the fonts' files
    for cell in view.cells:  # and these, which most sections need
        search_variances(cell)
    jobs = [partial(each, view) for each in parts]
    made = dict(zip(parts, in_parallel(jobs, len(view.cells) // _CELLS_FOR_A_PROCESS), strict=True))
    figures = [figure for each in stages for figure in made[each].figures]
    made[stages[0]] = replace(made[stages[0]], figures=figures)

    def of(*wanted: _Part) -> list[Section]:
        return [made[each] for each in wanted if each in made]

    papers = [beside_dyglib(view), *(published(view) if looks_back else ())]
    return {
        "": of(answer),
        "How did each method score?": of(own_tables, main_results),
        "How do the scores compare with published ones?": papers,
        "Did test labels reach the training or the search?": of(leak_audit),
        "Which differences are real?": of(comparisons, across_settings),
        "What does each method cost?": of(cost),
        "What do other metrics say?": of(further_metrics, transfer, rare_classes),
        "Which settings were chosen, and do they matter?": of(chosen_settings, sensitivities),
        "What happened from stage to stage?": of(stages[0], convergence),
    }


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
    for section in document.sections:
        texts |= {f"{n}.csv": csv(each, document.marks) for n, each in section.sheets.items()}
        texts |= section.texts
    drawn = {reuse.RECORD: reuse.record(document.figures)}
    for figure in document.figures:
        drawn[f"figures/{figure.name}.pdf"] = figure.pdf
        drawn[f"figures/{figure.name}.png"] = figure.png
    return {name: each.encode() for name, each in texts.items()} | drawn
