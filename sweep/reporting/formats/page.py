"""`index.html`: the whole report in one file that loads nothing else."""

import base64

import jinja2

from sweep.reporting.document import Document
from sweep.reporting.formats.headings import spans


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
    return template.render(document=document, spans=spans)
