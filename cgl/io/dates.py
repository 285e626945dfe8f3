"""Ways to read the text of a cell as a time.

A time is in Unix seconds or milliseconds, or it is a date. Other numbers need `--time-unit`, where
`serial` is a spreadsheet's count of days. A number such as `20200913`, also with hours, minutes or
seconds, is a date if most of its column spells one, unless `--time-unit` is given. A year of two
digits needs `--date-order`.

A date is in UTC unless its time is followed by a zone. That can be an offset such as `-0400`,
`+02:00` or `UTC+2`, a name such as `Europe/London` after an ISO date, or an abbreviation, which
stands for one offset in every season. `CST`, `IST` and `AST` each name several zones, and are
refused.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from cgl.io.values import DATE_ORDERS, TIME_UNITS, Kind, number_readings

_SERIAL_OF_1970 = 25569  # spreadsheets count days from the end of 1899
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %m %d")
_EXPECTED = (
    "a time like those of the other rows: Unix seconds or milliseconds, or a date such as "
    "2018-04-03 12:00:00 (for other forms, give --time-unit or --date-order)"
)
#: Hours ahead of UTC. Each abbreviation stands for one offset, whatever the season.
ZONES = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5},
    **{"WIB": 7, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9, "AKDT": -8},
    **{"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4},
}
_AMBIGUOUS_ZONES = {
    "CST": "US Central time (-06:00) or China's (+08:00)",
    "IST": "India's time (+05:30), Israel's (+02:00) or Ireland's (+01:00)",
    "AST": "Atlantic time (-04:00) or Arabia's (+03:00)",
}
_CLOCK = r":[0-9]{2}(?:[.][0-9]+)?(?: ?[AP]M)?"
_OFFSET = r"(?:UTC|GMT)?([+-])([01]?[0-9])(?::?([0-5][0-9]))?(?: [A-Z]{3,5}| [+-][0-9]+)?"
#: Its groups are the end of the clock, an abbreviation, and an offset's sign, hours and minutes.
_ZONED = rf"(?i)({_CLOCK}) *(?:[+]?({'|'.join(ZONES)})|{_OFFSET})$"
_ISO = r"^[0-9]{4}[-/][-/0-9T :.]+"
#: DuckDB takes many abbreviations for other zones, so it is given only the forms that are certain.
_CERTAIN_ISO = _ISO + r"(Z|UTC|[+][0-9:]+| [A-Za-z]+/[-+/\w]+)?$"
#: The formats of dates that are written as one number, by their digits.
_DIGITS_ONLY = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_NUMBERS = ", ".join(f"TRY_CAST({text} AS DOUBLE)" for text in number_readings(None).values())
#: Whether a cell that holds a time holds a date, and no number.
IS_DATE = Kind(f"{{0}} IS NOT NULL AND coalesce({_NUMBERS}) IS NULL", "any text")


def times(unit: str | None, decimal: str | None, order: str | None) -> list[Kind]:
    """Ways to read a time into Unix seconds. A date with no zone is in UTC."""
    kind = partial(Kind, expected=_EXPECTED, diagnose=_zone_problem)
    iso = f"""CASE WHEN regexp_matches({{0}}, '{_CERTAIN_ISO}')
                   THEN epoch(TRY_CAST({{0}} AS TIMESTAMPTZ)) END"""
    sizes = {unit: "< 1e30"} if unit else {"s": "< 1e11", "ms": "BETWEEN 1e11 AND 1e14"}
    without_zone = f"TRY_CAST(regexp_extract({_local()}, '{_ISO}$') AS TIMESTAMP)"
    zoned = f"CASE WHEN regexp_matches({{0}}, '{_ISO}') THEN {_in_utc(without_zone)} END"
    kinds = []
    for option, text in number_readings(decimal).items():
        number = f"TRY_CAST({text} AS DOUBLE)"
        for name, size in sizes.items():
            seconds = f"{number} / {TIME_UNITS[name]}"
            if name == "serial":
                seconds = f"round(({number} - {_SERIAL_OF_1970}) * 86400)"
            sql = f"CASE WHEN abs({number}) {size} THEN {seconds} ELSE {iso} END"
            kinds.append(kind(sql, option=option.strip()))
    kinds.append(kind(f"coalesce({kinds[0].sql}, {zoned})"))
    for guard, text, forms, option in _other_dates(order):
        parsed = f"try_strptime({text}, {[form + clock for form in forms for clock in _CLOCKS]})"
        sql = f"CASE WHEN regexp_matches({{0}}, '{guard}') THEN {_in_utc(parsed)} END"
        kinds.append(kind(f"coalesce({iso}, {sql})", option=option))
    return kinds


def ordered_times(
    unit: str | None, decimal: str | None, order: str | None, typed: bool
) -> list[Kind]:
    """As `times`, where only their order matters, so that a number with no unit stays as it is.

    The real numbers of a `typed` table have a point, whatever its text has.
    """
    ways = times(unit or "s", None, None)[:typed] + times(unit or "s", decimal, order)
    expected = (
        "a time like those of the other rows: a number, or a date such as 2018-04-03 12:00:00 "
        "(for other forms, give --date-order or --decimal)"
    )
    return [replace(way, expected=expected) for way in ways]


def with_dates_of_digits(seconds: pd.Series) -> pd.Series:
    """These times, where those such as 20200913 are dates and were taken for Unix times.

    Few numbers spell a date by chance, so they are dates if most of them do. The rest become NaN.
    """
    earliest = seconds.min()
    for digits, form in _DIGITS_ONLY.items():
        scale = 1000 if digits > 10 else 1  # those were read as milliseconds
        if not 1899 < earliest * scale / 10 ** (digits - 4) < 2101:
            continue
        numbers = (seconds * scale).round() if scale > 1 else seconds
        numbers = numbers[numbers < 10**digits]
        years = numbers / 10 ** (digits - 4)
        if numbers.empty or not years.between(1900, 2100).all() or (numbers % 1).any():
            continue
        dates = pd.to_datetime(numbers.astype(np.int64).astype("str"), format=form, errors="coerce")
        if dates.notna().mean() > 0.5:
            since_1970 = (dates - pd.Timestamp(0).as_unit("s")).dt.total_seconds()
            return seconds.mask(seconds.index.isin(dates.index), since_1970)
    return seconds


def _other_dates(order: str | None) -> Iterator[tuple[str, str, list[str], str]]:
    """Each way's pattern for the cell, SQL for its text, its formats and its option."""
    plain = f"regexp_replace({_local()}, ' [+]?UTC$|,', '', 'g')"
    spaced = f"regexp_replace({plain}, '^(\\w+)[-/. ]+(\\w+)[-/. ]+', '\\1 \\2 ')"
    yield "^[0-9]{4}[-/. ]|[a-zA-Z]{3}.*[0-9]{4}", spaced, list(_NAMED_MONTHS), ""
    slashed = f"regexp_replace({plain}, '^([0-9]+)[-/.]([0-9]+)[-/.]', '\\1/\\2/')"
    # 03/04/18 could also begin with its year, so a short year needs the option.
    guard = "^[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]" + ("{2}" if order else "{4}")
    for name, form in DATE_ORDERS.items():
        if order in (None, name):
            yield guard, slashed, [f"{form}%y", f"{form}%Y"], f"--date-order {name}"


def _local() -> str:
    """SQL for the cell without its zone."""
    return f"regexp_replace({{0}}, '{_ZONED}', '\\1')"


def _in_utc(local: str) -> str:
    """SQL for Unix seconds, from SQL for the cell's local time."""
    name, sign, hours, minutes = (f"regexp_extract({{0}}, '{_ZONED}', {i})" for i in range(2, 6))
    named = " ".join(f"WHEN '{zone}' THEN {ahead * 60:g}" for zone, ahead in ZONES.items())
    counted = f"""({sign} || '1')::INT
        * (('0' || {hours})::INT * 60 + ('0' || {minutes})::INT)"""
    ahead = f"CASE upper({name}) {named} ELSE {counted} END"
    return f"epoch({local}) - 60 * if(regexp_matches({{0}}, '{_ZONED}'), {ahead}, 0)"


def _zone_problem(text: str) -> str | None:
    found = re.search(rf"(?i){_CLOCK} *(?![AP]M$)([A-Z]+)$", text)
    if not found or (zone := found[1].upper()) in (*ZONES, "M"):
        return None
    meaning = f"can mean {_AMBIGUOUS_ZONES[zone]}" if zone in _AMBIGUOUS_ZONES else "is not known"
    return (
        f"the time zone {found[1]} {meaning}. Replace it by its offset from UTC, or by a name "
        "such as America/Chicago"
    )
