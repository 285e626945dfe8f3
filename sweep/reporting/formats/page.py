"""`index.html`: the whole report in one file that loads nothing else."""

import base64

import jinja2

from sweep.reporting.document import Document, Section
from sweep.reporting.formats.headings import spans

_MOST_OPEN = 6  # tables


def page(document: Document) -> str:
    """The report as HTML. Jinja escapes every text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sweep.reporting.formats", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = environment.get_template("page.html")
    questions: dict[str, list[Section]] = {}
    for section in document.sections:
        questions.setdefault(section.question, []).append(section)
    shown = _unfolded(questions.pop(""))
    opened = [each for each in [*questions][:1] if shown + _unfolded(questions[each]) <= _MOST_OPEN]
    return template.render(document=document, questions=questions, opened=opened, spans=spans)


def _unfolded(sections: list[Section]) -> int:
    return sum(not table.folded for section in sections for table in section.tables)
