"""The page of input layouts, from the readers' docstrings and their lists of names."""

from collections.abc import Iterator

from cgl.io import dates, limits, row_counts
from cgl.io.collections import smiles
from cgl.io.edges import layouts as edge_layouts
from cgl.io.transactions import label_columns, labels, layouts, log_values
from scripts.reference.docstrings import as_code, details, entries, listing, sections, table, topic

_DATA, _BENCHMARKS = "cgl.io", "cgl.benchmarks"
_LOGS, _STREAMS, _STATIC = (f"{_DATA}.{name}" for name in ("transactions", "streams", "static"))


def _transactions() -> Iterator[str]:
    yield from topic("Folders", f"{_LOGS}.folders")
    yield from topic("XBlock's pickle", f"{_LOGS}.pickles")
    yield from topic("Columns", layouts.__name__)
    meanings = entries(layouts, "Roles")
    rows = [[f"`{r}`", as_code(names), meanings[r]] for r, names in layouts.HEADERS.items()]
    yield table(["Role", "Headers", "Content"], rows)
    yield from topic("Units, tokens and chains", f"{_LOGS}.units", f"{_LOGS}.chains")
    yield from topic("Repeated rows", f"{_LOGS}.repeats")
    yield f"That place is read from one of {as_code(layouts.PLACE_IN_TRANSACTION)}."
    yield from topic("The synthetic network", f"{_LOGS}.synthetic")
    yield from topic("The cache of networks", f"{_LOGS}.cache")


def _labels() -> Iterator[str]:
    yield "Labels can be a table of addresses and classes, or a plain list of phishing addresses."
    yield from map(details, (labels.__name__, label_columns.__name__))
    headers = {
        "address": label_columns.ADDRESS_HEADERS,
        "label": label_columns.LABEL_HEADERS,
        "reported": labels.REPORTED_HEADERS,
    }
    yield table(["Role", "Headers"], [[f"`{r}`", as_code(n)] for r, n in headers.items()])
    phishing, normal = (
        as_code(pattern.replace(".?", "-").split("|"))
        for pattern in (log_values.PHISHING_WORDS, log_values.NORMAL_WORDS)
    )
    rows = [
        ["Phishing", f"`1`, {phishing}, and name tags such as `Fake_Phishing12`"],
        ["Normal", f"`0`, {normal}"],
        ["Unlabelled", as_code(log_values.UNLABELLED_WORDS)],
    ]
    yield table(["Meaning", "Labels that are recognised"], rows)


def _streams() -> Iterator[str]:
    yield from ("The names of the files in a folder decide its layout.", details(_STREAMS))
    yield from topic("Plain tables", *(f"{_STREAMS}.{n}" for n in ("plain", "features")))
    yield from topic("Times", f"{_STREAMS}.times")
    yield from topic("The folders of ContinualGNN and PI-GNN", f"{_STREAMS}.steps")
    yield from topic("Elliptic's files", f"{_STREAMS}.elliptic", f"{_DATA}.pyg_labels")
    yield from topic("An OGB folder with years", f"{_STREAMS}.ogb")
    yield from topic("Transactions as a stream", f"{_BENCHMARKS}.nodes.timeline")
    yield from topic("The synthetic stream", f"{_STREAMS}.synthetic")


def _static_graphs() -> Iterator[str]:
    yield "Besides these layouts, any stream can be given, and its times are then ignored."
    yield details(_STATIC)
    yield from topic("`.npz` files", f"{_STATIC}.npz")
    yield from topic("LINQS and Geom-GCN", f"{_STATIC}.citations")
    yield from topic("An OGB folder", f"{_STATIC}.ogb")
    yield from topic("PyG's graphs", f"{_STATIC}.pyg")
    yield from topic("The synthetic graph", f"{_STATIC}.synthetic")


def _timed_edges() -> Iterator[str]:
    yield details(f"{_BENCHMARKS}.links.reading")
    yield from topic("Tables of edges", edge_layouts.__name__, f"{_DATA}.edges.tables")
    yield table(["Sources", "Targets"], [list(map(as_code, pair)) for pair in edge_layouts.ENDS])
    yield f"The times are under one of {as_code(edge_layouts.TIMES)}."
    yield from topic("Sides and direction", f"{_DATA}.edges.sides")


def _whole_graphs() -> Iterator[str]:
    package = f"{_DATA}.collections"
    yield details(package)
    yield from topic("Tables of SMILES", smiles.__name__)
    yield f"The SMILES are under one of {as_code(smiles.HEADERS)}."
    yield from topic("Atoms and bonds", f"{package}.molecules")
    yield from topic("TU folders", f"{package}.tu")
    yield from topic("PyG's collections", f"{package}.pyg")
    yield from topic("Nodes and edges of TU and PyG", f"{package}.arrays")
    yield from topic("Labels of graphs", f"{package}.labels")
    yield from topic("Repeated graphs", f"{package}.same")
    yield from topic("The synthetic graphs", f"{package}.synthetic")


def blocks() -> Iterator[str]:
    """The paragraphs and tables of the page."""
    yield from ("# Input layouts", "[Reading data](../input.md) shows how to use them.")
    yield from ("## Transactions", *_transactions(), "## Labels", *_labels())
    yield from ("## Node streams", *_streams(), "## Static graphs", *_static_graphs())
    yield "## Node features"
    yield from topic("Features for nodes that have none", "cgl.graphs.structure")
    yield from topic("Scaling", f"{_BENCHMARKS}.scaling")
    yield from topic("Warnings", f"{_BENCHMARKS}.node_cautions")
    yield from ("## Timed edges", *_timed_edges(), "## Whole graphs", *_whole_graphs())
    yield "## Tables and spellings"
    yield "A table can be a CSV, JSON, JSON Lines or Parquet file, a workbook or a DataFrame."
    yield from (details(f"{_DATA}.{name}") for name in ("cells", "tables", "ids"))
    yield from topic("CSV", f"{_DATA}.text")
    yield from topic("JSON", f"{_DATA}.json_rows")
    yield from topic("Dates", dates.__name__)
    zones = ", ".join(f"`{name}` ({hours:+g})" for name, hours in dates.ZONES.items())
    yield f"The abbreviations, with their hours ahead of UTC, are {zones}."
    yield from ("## Dropped rows", details(row_counts.__name__))
    yield listing("Key", {key: f"Rows {words}" for key, words in row_counts.CAUSES.items()})
    yield from ("## Limits", sections(limits)[""])
    rows = [[what, f"{getattr(limits, n):,}"] for n, what in entries(limits, "Limits").items()]
    yield table(["What is counted", "At most"], rows)
