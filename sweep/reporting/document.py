"""A report before it has a format. All text in it is plain: each format does its own escaping."""

import textwrap
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

_NOTE_WIDTH = 28  # characters


@dataclass(frozen=True)
class Entry:
    """One place in a table."""

    text: str
    bold: bool = False
    marks: str = ""  # signs that the caption explains
    note: str = ""
    typed: str | None = None  # a name as it is typed in a command, if that differs from `text`
    latex: str = ""  # the text with maths between $ signs, which only `latex_names` can give
    reference: bool = False  # whether it names a reference row, which tables set apart

    @property
    def note_lines(self) -> list[str]:
        """A note that is too long to stand beside the text, as lines to put under it."""
        if len(self.note) <= _NOTE_WIDTH:
            return []
        parts = f"({self.note})".replace("; ", ";\n").split("\n")
        return [line for part in parts for line in textwrap.wrap(part, _NOTE_WIDTH)]


@dataclass(frozen=True)
class Marks:
    """What a caption warns of, as the last columns of a CSV file, which has no caption."""

    leaking: Literal["none", "some cells", "all cells"]
    synthetic: bool


@dataclass(frozen=True)
class Table:
    """A table to print, and its numbers unrounded."""

    name: str  # of its files
    title: str
    caption: str
    header: list[tuple[Entry, ...]]  # for each column, its headings from the top down
    rows: list[list[Entry]]
    stubs: int  # how many columns on the left name the row
    data: pd.DataFrame
    terminal: bool = False  # whether the commands print it with --verbose
    lead: int = 0  # without that, they print the tables where this is highest
    details: str = ""  # what the methods section says of it
    label: str = ""  # for LaTeX, if the user gave one
    foreign: Marks | None = None  # for a table of other sweeps than the report's, their marks
    folded: bool = False  # whether the page shows it only on request

    def is_reference(self, row: list[Entry]) -> bool:
        """Whether this is a reference row."""
        return any(entry.reference for entry in row[: self.stubs])

    def starts_block(self, before: list[Entry], row: list[Entry]) -> bool:
        """Whether the two rows differ in more than their last name."""
        outer = max(self.stubs - 1, 0)
        return before[:outer] != row[:outer]

    def full_caption(self, document: "Document") -> str:
        """Its caption, followed by the protocol and the data."""
        ending = document.provenance if self.foreign is None else ""
        return " ".join(f"{self.caption} {ending}".split())


@dataclass(frozen=True)
class Figure:
    """A drawn figure."""

    name: str
    caption: str
    pdf: bytes
    png: bytes
    wide: bool = False  # whether it spans both columns of a journal
    inputs: str = ""  # a hash of all that it was drawn from, if a later report can use it again


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    sheets: dict[str, pd.DataFrame] = field(default_factory=dict)  # CSV files too long to print
    texts: dict[str, str] = field(default_factory=dict)  # further files, by name
    question: str = ""  # under which the page folds it. Without one, it stands on the first screen


@dataclass(frozen=True)
class Document:
    """A whole report."""

    title: str
    key: str  # tells its LaTeX labels from those of other sweeps
    provenance: str  # the protocol and the data, which end every caption
    marks: Marks
    warnings: list[str]
    sections: list[Section]
    notes: list[str] = field(default_factory=list)  # those of the warnings that are on the data

    @property
    def tables(self) -> list[Table]:
        """The tables of all sections."""
        return [table for section in self.sections for table in section.tables]

    @property
    def figures(self) -> list[Figure]:
        """The figures of all sections."""
        return [figure for section in self.sections for figure in section.figures]
