"""What the user asks of a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweep.config.presentation import FigureSpec, TableSpec


@dataclass(frozen=True)
class Options:
    """The choices of `python -m sweep.report`."""

    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    compare: str | None = None
    epsilons: Sequence[float] = (0.01, 0.02, 0.05)
    ks: Sequence[int] = (2, 3)
    margin: float | None = None  # by default it suits the metric
    base_rate: float = 0.001
    verbose: bool = False
    #: These two come from the grid, unless they are given.
    tables: Mapping[str, TableSpec] | None = None
    figures: FigureSpec | None = None
    sensitivity: Sequence[str] = ()  # beside those of `figures`

    @property
    def named(self) -> list[str]:
        """The axes that the user named."""
        return [*self.rows, *self.columns, *([self.compare] if self.compare else [])]
