"""Headings that span several columns."""

from collections.abc import Sequence
from itertools import groupby

from sweep.reporting.document import Entry


def spans(header: Sequence[tuple[Entry, ...]]) -> list[list[tuple[Entry, int]]]:
    """For each line of the header, its headings and how many columns each covers."""
    above = [
        [(top[-1], len(list(run))) for top, run in groupby(column[:depth] for column in header)]
        for depth in range(1, len(header[0]))
    ]
    return [*above, [(column[-1], 1) for column in header]]
