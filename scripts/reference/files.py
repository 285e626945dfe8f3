"""The page of what a sweep writes: the stored tables and the report."""

from collections.abc import Iterator

from cgl.settings import schema_of
from scripts.reference.docstrings import as_code, described, entries, listing, sections, table
from sweep import reporting
from sweep.reporting import figures
from sweep.reporting import sections as tables
from sweep.storage import manifest, migration, parquet


def _stored_tables() -> str:
    content, fields, rows = entries(parquet, "Tables"), schema_of().fields, []
    for name, schema in parquet.SCHEMAS.items():
        columns = as_code(schema.names)
        if name == "trials":
            others = [column for column in schema.names if column not in fields]
            columns = f"{as_code(others)}, and every built-in field"
        rows.append([f"`{name}.parquet`", content[name], columns])
    return table(["Table", "Content", "Columns"], rows)


def blocks() -> Iterator[str]:
    """The paragraphs and tables of the page."""
    yield from ("# Output files", "## The results folder", *described(parquet.__name__))
    yield from (_stored_tables(), listing("Column", entries(parquet, "Columns")))
    yield from described(manifest.__name__, "sweep.storage.writer", "cgl.training.footprint")
    yield from ("## Ids and formats", *described("cgl.settings.identity"))
    yield f"The current format is {manifest.FORMAT}. Folders of these earlier formats open too:"
    yield listing("Format", entries(migration, "Formats"))
    yield from ("## The report", sections(reporting)[""].partition("\n\n")[2])
    yield listing("File", entries(reporting, "Files"))
    yield from ("### Tables", listing("Table", entries(tables, "Tables")))
    yield from ("### Figures", listing("Figure", entries(figures, "Figures")))
