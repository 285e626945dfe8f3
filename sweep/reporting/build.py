"""Put the sections together, and turn them into files."""

from sweep.reporting import captions, words
from sweep.reporting.cautions import warnings
from sweep.reporting.document import Document
from sweep.reporting.formats import latex, text
from sweep.reporting.formats.page import page
from sweep.reporting.formats.sheets import csv
from sweep.reporting.sections.ccc_paper import ccc_paper
from sweep.reporting.sections.comparisons import comparisons
from sweep.reporting.sections.convergence import convergence
from sweep.reporting.sections.cost import cost
from sweep.reporting.sections.leaks import leak_audit
from sweep.reporting.sections.methods import methods
from sweep.reporting.sections.published import published
from sweep.reporting.sections.quality import course, further_metrics, main_results
from sweep.reporting.sections.search import chosen_settings
from sweep.reporting.view import View

_SECTIONS = (
    methods,
    main_results,
    leak_audit,
    further_metrics,
    comparisons,
    cost,
    published,
    ccc_paper,
    chosen_settings,
    course,
    convergence,
)


def build(view: View) -> Document:
    """The whole report."""
    stored = view.stored
    grids = words.listed(each.grid_name for each in stored.manifests.values())
    names = words.listed(each.name for each in stored.datasets.values())
    data = "SYNTHETIC data" if stored.manifest.synthetic else names
    sections = [section(view) for section in _SECTIONS]
    return Document(
        title=f"Results of {grids} on {data}",
        provenance=captions.provenance(view),
        synthetic=stored.manifest.synthetic,
        warnings=warnings(view),
        sections=[each for each in sections if each.paragraphs or each.tables or each.figures],
    )


def files(document: Document) -> dict[str, bytes]:
    """The content of the report's folder, by relative path."""
    texts = {
        "index.html": page(document),
        "report.md": text.markdown(document),
        "report.tex": latex.document(document),
    }
    for table in document.tables:
        texts[f"tables/{table.name}.md"] = text.markdown_table(table, document.provenance)
        texts[f"tables/{table.name}.tex"] = latex.table(table, document.provenance)
        texts[f"tables/{table.name}.csv"] = csv(table.data, document.synthetic)
    drawn = {}
    for section in document.sections:
        texts |= {f"{n}.csv": csv(each, document.synthetic) for n, each in section.sheets.items()}
        for figure in section.figures:
            drawn[f"figures/{figure.name}.pdf"] = figure.pdf
            drawn[f"figures/{figure.name}.png"] = figure.png
    return {name: each.encode() for name, each in texts.items()} | drawn
