"""Tables for the terminal, and Markdown."""

import re
from collections.abc import Callable
from functools import lru_cache
from textwrap import fill

from tabulate import tabulate

from cgl.common.phrases import printable
from sweep.reporting.document import Document, Entry, Table
from sweep.reporting.formats.headings import spans

_WIDTH = 100


def joined(entry: Entry, text: str, escape: Callable[[str], str] = printable) -> str:
    """`text`, which stands for the entry's own, with its marks and note."""
    return text + entry.marks + f" ({escape(entry.note)})" * bool(entry.note)


def terminal(document: Document, verbose: bool = False) -> str:
    """The main table, or several, with names as they are typed, and the warnings."""
    lead = max(each.lead for each in document.tables)

    def show(entry: Entry) -> str:
        text = printable(entry.typed or entry.text) + "*" * entry.bold
        if entry.note_lines:
            return "\n".join(filter(None, [text + entry.marks, *map(printable, entry.note_lines)]))
        return joined(entry, text)

    blocks = []
    for table in (
        each for each in document.tables if each.lead == lead or (verbose and each.terminal)
    ):
        levels = [
            [text for entry, count in level for text in [show(entry), *[""] * (count - 1)]]
            for level in spans(table.header)
        ]
        headers = ["\n".join(column) for column in zip(*levels, strict=True)]
        rows = [list(map(show, row)) for row in table.rows]
        synthetic = document.marks.synthetic or (table.foreign or document.marks).synthetic
        title = printable(table.title) + " [SYNTHETIC data]" * synthetic
        caption = fill(" ".join(printable(table.caption).split()).replace("Bold:", "*:"), _WIDTH)
        blocks.append(f"{title}\n{tabulate(rows, headers, disable_numparse=True)}\n{caption}")
    ending = [document.provenance, *(f"Warning: {each}" for each in document.warnings)]
    return "\n\n".join([*blocks, "\n".join(fill(printable(each), _WIDTH) for each in ending)])


@lru_cache(maxsize=4096)  # most entries and headings recur
def _escape(text: str) -> str:
    # A colon or a dot is escaped only where a renderer could take the text for a link or an emoji.
    return re.sub(r"([\\`*_{}\[\]<>#|&~$@]|:(?=\S)|(?<=www)\.)", r"\\\1", printable(text))


def markdown_table(table: Table, document: Document) -> str:
    """A table under its title, and above its caption."""

    def show(entry: Entry) -> str:
        stars = "**" * entry.bold
        return joined(entry, stars + _escape(entry.text) + stars, _escape)

    headers = [", ".join(show(each) for each in column if each.text) for column in table.header]
    sides = ["left"] * table.stubs + ["right"] * (len(headers) - table.stubs)
    rows = [list(map(show, row)) for row in table.rows]
    body = tabulate(rows, headers, tablefmt="pipe", colalign=sides, disable_numparse=True)
    return f"**{_escape(table.title)}**\n\n{body}\n\n{_escape(table.full_caption(document))}\n"


def markdown(document: Document) -> str:
    """The whole report."""
    blocks = [f"# {_escape(document.title)}", _escape(document.provenance)]
    blocks += [f"> **Warning.** {_escape(each)}" for each in document.warnings]
    for section in document.sections:
        blocks += [f"## {section.title}", *map(_escape, section.paragraphs)]
        blocks += [markdown_table(each, document).rstrip() for each in section.tables]
        for figure in section.figures:
            caption = _escape(f"{figure.caption} {document.provenance}")
            blocks += [f"![{figure.name}](figures/{figure.name}.png)", f"Figure: {caption}"]
    return "\n\n".join(blocks) + "\n"
