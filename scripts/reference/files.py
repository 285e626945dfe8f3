"""The page of what a sweep writes: the stored tables, the report and a ranking."""

from collections.abc import Iterator

from cgl.settings import schema_of
from scripts.reference.docstrings import as_code, details, entries, listing, table, topic
from sweep import prediction, reporting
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
    yield from (
        "# Output files",
        "## The results folder",
        *topic("Stored tables", parquet.__name__),
    )
    yield from (_stored_tables(), listing("Column", entries(parquet, "Columns")))
    yield from topic("Memory held", "cgl.learners.gnn.footprint")
    yield from topic("`manifest.json`", manifest.__name__)
    yield from topic("How the folder is written", "sweep.storage.writer")
    yield from ("## Ids and formats", details("cgl.settings.identity"))
    yield f"The current format is {manifest.FORMAT}. Folders of these earlier formats open too:"
    yield listing("Format", entries(migration, "Formats"))
    yield from ("## The report", details(reporting.__name__))
    yield listing("File", entries(reporting, "Files"))
    yield from ("### Tables", listing("Table", entries(tables, "Tables")))
    yield from ("### Figures", listing("Figure", entries(figures, "Figures")))
    yield from ("## A ranking", details(prediction.__name__))
    yield listing("Column", entries(prediction, "Columns"))
    modules = "sweep.prediction.accounts", "sweep.prediction.calibration"
    yield from topic("How an account is scored", *modules)
