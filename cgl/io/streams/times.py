"""The times of a stream's tables: read them, and make sure that they share one clock.

Only their order matters, so any unit will do if both tables use it. Unix seconds, Unix milliseconds
and dates can be mixed, and other numbers beside dates need `--time-unit`. Times that cannot belong
together, such as years beside Unix times, are refused. Days in one table and weeks in the other
cannot be detected.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import dates, values
from cgl.io.request import Data
from cgl.io.streams.named import Named

COLUMNS = ("time", "removed")
_UNIX_FROM = 1e8  # Unix seconds have been larger than this since 1973
_MILLISECONDS = 1e11, 1e14  # the sizes that are taken for milliseconds in transactions, too
# One clock leaves no gap of this ratio below its Unix times. The nearest two clocks, days
# written as 20180403 and Unix seconds, are about twice as far apart.
_GAP = 30


@dataclass(frozen=True)
class TimeColumn:
    """A column `time` or `removed`. Both series are indexed by data row."""

    file: Named
    name: str
    times: pd.Series  # dates in Unix seconds; infinite where nothing is removed
    is_date: pd.Series

    @property
    def telling(self) -> pd.Series:
        """The rows that show a unit. 0 and ±1 mark the start on any clock."""
        return np.isfinite(self.times) & (self.times.abs() > 1)


def read_times(file: Named, data: Data) -> list[TimeColumn]:
    """Those of the two columns that the file has. A number stays as it is unless it has a unit."""
    ways = dates.ordered_times(data.time_unit, data.decimal, data.date_order, file.is_typed)
    optional = [
        replace(way.unless("{0} IS NULL", "'inf'::DOUBLE"), expected=f"nothing, or {way.expected}")
        for way in ways
    ]
    names = [name for name in COLUMNS if file.has(name)]
    if not names:
        return []
    # The key is read along, so that a row with an empty time is not taken for an empty row.
    key = {file.key: values.ADDRESS}
    times = file.named(key | {name: ways if name == "time" else optional for name in names})
    if data.decimal is None and data.time_unit is None:
        file.refuse_thousands_points(times[names].rename(columns=file.need))
    dated = file.named(key | dict.fromkeys(names, dates.IS_DATE))
    return [TimeColumn(file, name, times[name], dated[name]) for name in names]


def on_one_clock(
    columns: Sequence[TimeColumn], unit: str | None
) -> tuple[list[TimeColumn], list[str]]:
    """Return the columns in one unit, with notes. Raise `InputError` if they cannot share one.

    As in transactions, a whole column of milliseconds is known by its size unless `unit` is given.
    """
    if (clash := _clash(columns, unit)) is None:
        return list(columns), []
    if unit is None:
        converted, notes = [], []
        for column in columns:
            numbers = column.times[column.telling & ~column.is_date]
            if len(numbers) and numbers.between(*_MILLISECONDS).all():
                seconds = column.times.where(column.is_date, column.times / 1000)
                converted.append(replace(column, times=seconds))
                notes.append(
                    f"The column {column.name!r} of {column.file.path.name} is read as Unix "
                    "milliseconds, and the other times as Unix seconds or dates."
                )
            else:
                converted.append(column)
        if _clash(converted, unit) is None:
            return converted, notes
    raise InputError(
        f"{_cell(columns, clash[0])}, but {_cell(columns, clash[1])}. These times cannot belong "
        "together: write all times in one unit. If numbers stand beside dates, --time-unit names "
        "their unit (serial for a spreadsheet's day counts)"
    )


def _clash(columns: Sequence[TimeColumn], unit: str | None) -> tuple[float, float] | None:
    """Two times that seem to come from different clocks, if there are any."""

    def distinct(parts: list[pd.Series]) -> np.ndarray:
        return np.unique(np.concatenate([np.empty(0), *parts]))

    numbers = distinct([each.times[each.telling & ~each.is_date] for each in columns])
    dated = distinct([each.times[each.telling & each.is_date] for each in columns])
    if not len(numbers):
        return None
    if unit is None and len(dated) and np.abs(numbers).max() < _UNIX_FROM:
        return numbers[-1], dated[0]
    if unit is None and (calendars := _two_calendars(columns)):
        return calendars
    times = np.union1d(numbers, dated)
    times = times[times > 0]
    added = distinct([each.times for each in columns if each.name == "time"])
    if len(times) > 1 and times[-1] > added[-1]:
        # One removal far ahead, such as 9999-12-31, stands for never.
        in_milliseconds = times[0] <= times[-1] / 1000 <= 2 * times[-2]
        if times[-1] in dated or not in_milliseconds:
            times = times[:-1]
    if len(times) < 2:
        return None
    # A counter that starts near 0 also has large gaps, but it goes on to spread above them.
    above = times[1:]
    gaps = (above > _GAP * times[:-1]) & (above >= _UNIX_FROM) & (above * _GAP > times[-1])
    if not gaps.any():
        return None
    return times[gaps.argmax()], above[gaps.argmax()]


def _two_calendars(columns: Sequence[TimeColumn]) -> tuple[float, float] | None:
    """A time of each table, if one counts in years, say, and the other in a spreadsheet's days.

    A calendar's numbers lie close together and far from 0, which a counter's do not.
    """
    added = (each.times[each.telling] for each in columns if each.name == "time")
    spans = sorted((times.min(), times.max()) for times in added if len(times))
    calendars = [(low, high) for low, high in spans if low >= 1000 and high < 2 * low]
    if len(calendars) == 2 and calendars[1][0] > 10 * calendars[0][1]:
        return calendars[0][1], calendars[1][0]
    return None


def _cell(columns: Sequence[TimeColumn], time: float) -> str:
    """Where this time first stands, and how it is written there."""
    column = next(each for each in columns if (each.times == time).any())
    row = (column.times == time).idxmax()
    written = column.file.texts(column.name)[row]
    return f"{column.file.place(row)} has {column.name} {written!r}"
