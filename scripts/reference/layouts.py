"""The page of input layouts, from the readers' docstrings and their lists of names."""

from collections.abc import Iterator

from cgl.data import dates, limits, row_counts
from cgl.data.transactions import label_columns, labels, layouts, log_values
from scripts.reference.docstrings import as_code, described, entries, listing, sections, table


def _of(package: str, modules: str) -> Iterator[str]:
    return described(*(f"{package}.{name}" for name in modules.split()))


def _transactions() -> Iterator[str]:
    package = "cgl.data.transactions"
    yield from _of(package, "folders pickles layouts")
    meanings = entries(layouts, "Roles")
    rows = [[f"`{r}`", as_code(names), meanings[r]] for r, names in layouts.HEADERS.items()]
    yield table(["Role", "Headers", "Content"], rows)
    yield from _of(package, "units chains repeats")
    yield f"That place is read from one of {as_code(layouts.PLACE_IN_TRANSACTION)}."
    yield from _of(package, "synthetic cache")


def _labels() -> Iterator[str]:
    yield from _of("cgl.data.transactions", "labels label_columns")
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


def blocks() -> Iterator[str]:
    """The paragraphs and tables of the page."""
    yield from ("# Input layouts", "[Reading data](../input.md) shows how to use them.")
    yield from ("## Transactions", *_transactions(), "## Labels", *_labels())
    yield from ("## Node streams", *described("cgl.data.streams"))
    yield from _of("cgl.data.streams", "plain features times steps elliptic ogb synthetic")
    yield from described("cgl.data.pyg_labels", "cgl.benchmarks.nodes.timeline")
    yield from ("## Static graphs", *described("cgl.data.static"))
    yield from _of("cgl.data.static", "npz citations ogb pyg synthetic")
    yield from ("## Node features", *_of("cgl.benchmarks", "structure scaling node_cautions"))
    yield "## Timed edges"
    yield from described("cgl.data.edge_lists", "cgl.benchmarks.links.reading")
    yield from ("## Tables and spellings", *_of("cgl.data", "cells delimited json_rows tables ids"))
    yield from described("cgl.data.dates")
    zones = ", ".join(f"`{name}` ({hours:+g})" for name, hours in dates.ZONES.items())
    yield f"The abbreviations, with their hours ahead of UTC, are {zones}."
    yield from ("## Dropped rows", *described(row_counts.__name__))
    yield listing("Key", {key: f"Rows {words}" for key, words in row_counts.CAUSES.items()})
    yield from ("## Limits", sections(limits)[""])
    rows = [[what, f"{getattr(limits, n):,}"] for n, what in entries(limits, "Limits").items()]
    yield table(["What is counted", "At most"], rows)
