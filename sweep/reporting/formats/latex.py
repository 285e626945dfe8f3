"""booktabs tables, and a file that pdflatex compiles with a basic TeX Live."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise, product
from typing import TypeVar

from pylatexenc.latexencode import get_builtin_uni2latex_dict

from cgl.common.phrases import printable
from sweep.reporting.document import Document, Entry, Figure, Table
from sweep.reporting.formats.headings import spans

T = TypeVar("T")
# A table is continued beyond this many rows, or characters across, so that it stays legible.
_ROWS, _CHARACTERS = 48, 135
#: The characters whose macros need no further package: Latin, Greek, and the report's own signs.
_SAFE = {*range(0x180), *range(0x391, 0x3CA), *map(ord, "↑↓†‡−≤≥–—…“”‘’€")} - {0x149}
_MACROS = {
    code: f"{{{macro}}}" if code > 127 or macro[-1].isalpha() else macro
    for code, macro in get_builtin_uni2latex_dict().items()
    if code in _SAFE
}
_MACROS |= str.maketrans(
    {"|": r"\textbar{}", '"': r"{\textquotedbl}", "`": r"\textasciigrave{}", "[": "{[}", "*": "{*}"}
)
_PREAMBLE = r"""\documentclass[10pt]{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern,amsmath,amssymb,booktabs,graphicx,float}
\usepackage[a4paper,margin=1.6cm,includefoot]{geometry}
\usepackage[font=small,skip=4pt]{caption}
\floatplacement{table}{H}
\floatplacement{figure}{H}
\raggedbottom
\sloppy
\begin{document}"""


@lru_cache(maxsize=4096)  # most entries and headings recur
def escape(text: str) -> str:
    """`text` as text. A character that pdflatex has no glyph for is printed as its code point."""
    escaped = "".join(
        _MACROS.get(ord(each), each if each.isascii() else f"{{[}}U+{ord(each):04X}]")
        for each in unicodedata.normalize("NFC", printable(text))
    )
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)  # no ligatures


def table(content: Table, report: Document) -> str:
    """One float, or several if the table is too long or too wide for a page."""
    pieces = list(product(_column_runs(content), _row_runs(content)))
    floats, label = [], content.label or f"tab:{report.key}:{content.name}"
    for number, (columns, rows) in enumerate(pieces):
        caption = f"{content.title}. {content.full_caption(report)}"
        if number:
            caption = (
                f"{content.title} (continued). {report.provenance * (content.foreign is None)}"
            )
        lines = [
            r"\begin{table}",
            *[r"\addtocounter{table}{-1}"] * bool(number),
            rf"\caption[]{{{escape(caption)}}}",
            *[rf"\label{{{label}}}"] * (not number),
            r"\centering\small\setlength{\tabcolsep}{5pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *_tabular(content, columns, rows),
            r"\end{table}",
        ]
        floats.append("\n".join(lines))
    return "\n\n".join(floats) + "\n"


def _column_runs(content: Table) -> list[list[int]]:
    def width(i: int) -> int:
        entries = [content.header[i][-1], *(row[i] for row in content.rows)]
        return 2 + max(map(_width, entries))

    stubs = list(range(content.stubs))
    room = max(_CHARACTERS - sum(map(width, stubs)), _CHARACTERS // 2)
    columns = range(content.stubs, len(content.header))
    return [stubs + run for run in _split(columns, map(width, columns), room)]


def _split(items: Iterable[T], sizes: Iterable[int], room: int) -> list[list[T]]:
    """Divide the items into runs, each of which fits into `room` or has a single item."""
    runs: list[list[T]] = [[]]
    used = 0
    for item, size in zip(items, sizes, strict=True):
        if used and used + size > room:
            runs.append([])
            used = 0
        runs[-1].append(item)
        used += size
    return runs


def _width(entry: Entry) -> int:
    if entry.note_lines:  # in a smaller type
        return max(len(entry.text), *(len(line) * 3 // 4 for line in entry.note_lines))
    return len(entry.text + entry.note)


def _row_runs(content: Table) -> list[list[list[Entry]]]:
    """Runs of near-equal length. Each rule between blocks takes half a row."""
    rows = content.rows
    rules = sum(
        content.starts_block(a, b) or content.is_reference(a) != content.is_reference(b)
        for a, b in pairwise(rows)
    )
    heights = [1 + max(len(entry.note_lines) for entry in row) for row in rows]
    pages = math.ceil((2 * sum(heights) + rules) / (2 * _ROWS + 8))
    return _split(rows, heights, math.ceil(sum(heights) / pages))


def _tabular(content: Table, columns: list[int], rows: list[list[Entry]]) -> list[str]:
    lines = [rf"\begin{{tabular}}{{{'l' * content.stubs}{'r' * (len(columns) - content.stubs)}}}"]
    lines.append(r"\toprule")
    *above, last = spans([content.header[i] for i in columns])
    for level in above:
        texts, rules, start = [], "", 1
        for entry, count in level:
            texts.append(rf"\multicolumn{{{count}}}{{c}}{{{_entry(entry, number=False)}}}")
            rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}" * bool(entry.text)
            start += count
        lines.append(" & ".join(texts) + rf" \\ {rules}")
    lines.append(" & ".join(_entry(entry, number=False) for entry, _ in last) + r" \\ \midrule")
    before: list[Entry] = []
    for row in rows:
        if before and content.starts_block(before, row):
            lines.append(r"\addlinespace")
        elif before and content.is_reference(row) != content.is_reference(before):
            lines.append(rf"\cmidrule{{{max(content.stubs, 1)}-{len(columns)}}}")
        texts = [
            ""
            if i < content.stubs - 1 and row[: i + 1] == before[: i + 1]
            else _entry(row[i], i >= content.stubs)
            for i in columns
        ]
        lines.append(" & ".join(texts) + r" \\")
        before = row
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def _name(entry: Entry) -> str:
    """Only what stands between the $ signs of a checked `latex` is passed on as it is."""
    parts = entry.latex.split("$") if entry.latex else [entry.text]
    return "".join(f"${each}$" if i % 2 else escape(each) for i, each in enumerate(parts))


def _entry(entry: Entry, number: bool) -> str:
    text = escape(re.sub(r"(?<![\w.])-(?=\d)", "−", entry.text)) if number else _name(entry)
    if entry.bold:
        text = rf"{{\boldmath\textbf{{{text}}}}}"
    if entry.marks:
        marks = rf"\textsuperscript{{{escape(entry.marks)}}}"
        text += marks if entry.note else rf"\rlap{{{marks}}}"
    if entry.note_lines:
        lines = [text, *(rf"{{\scriptsize {escape(line)}}}" for line in entry.note_lines)]
        stack = r" \\ ".join(filter(None, lines))
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stack}\end{{tabular}}"
    return text + rf" {{\scriptsize({escape(entry.note)})}}" * bool(entry.note)


def _figures(figures: list[Figure], report: Document) -> str:
    boxes = (
        rf"""\begin{{minipage}}[t]{{{1 if each.wide else 0.485}\linewidth}}
\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{figures/{each.name}.pdf}}
\caption[]{{{escape(f"{each.caption} {report.provenance}")}}}
\label{{fig:{report.key}:{each.name}}}
\end{{minipage}}"""
        for each in figures
    )
    return "\\begin{figure}\n" + "\\hfill\n".join(boxes) + "\n\\end{figure}"


def document(content: Document) -> str:
    """The whole report. It reads `tables/*.tex` and `figures/*.pdf`."""
    blocks = [_PREAMBLE, rf"\begin{{center}}\Large {escape(content.title)}\end{{center}}"]
    blocks.append(rf"\noindent {escape(content.provenance)}")
    blocks += [rf"\noindent\textbf{{Warning.}} {escape(each)}" for each in content.warnings]
    for section in content.sections:
        blocks += [rf"\section{{{section.title}}}", *map(escape, section.paragraphs)]
        blocks += [rf"\input{{tables/{each.name}}}" for each in section.tables if not each.folded]
        for start in range(0, len(section.figures), 2):
            blocks.append(_figures(section.figures[start : start + 2], content))
    if folded := [rf"\input{{tables/{each.name}}}" for each in content.tables if each.folded]:
        blocks += [r"\clearpage\appendix\section{Details}", *folded]
    return "\n\n".join([*blocks, "\\end{document}\n"])
