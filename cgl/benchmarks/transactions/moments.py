"""Moments that a user writes in a setting or an option, as dates or Unix seconds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import pairwise

from cgl.common.errors import InputError


def moment(text: str, place: str) -> float:
    """In Unix seconds. A date with no zone is in UTC. `place` is what an error names."""
    if re.fullmatch(r"-?[0-9]{1,11}(\.[0-9]+)?", text):
        return float(text)
    if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        with suppress(ValueError):
            read = datetime.fromisoformat(text)
            return read.replace(tzinfo=read.tzinfo or UTC).timestamp()
    raise InputError(
        f"{place}: {text!r} is neither Unix seconds nor a date such as 2018-06-01 or "
        "2018-06-01T12:00:00"
    )


def moments(text: str, place: str = "stage_starts") -> tuple[float, ...]:
    """The moments of a text that lists them in rising order, between spaces or commas."""
    found = tuple(moment(each, place) for each in text.replace(",", " ").split())
    for earlier, later in pairwise(found):
        if later <= earlier:
            raise InputError(f"{place} must rise, but {written(later)} follows {written(earlier)}")
    return found


def written(seconds: float) -> str:
    """A text that `moment` reads back exactly."""
    if seconds % 1 or not 0 <= seconds < 1e11:
        return repr(float(seconds))
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:19].removesuffix("T00:00:00")


def all_written(seconds: Iterable[float]) -> str:
    """A text that `moments` reads back exactly."""
    return " ".join(map(written, seconds))


def as_text(given: object) -> str:
    """A number, a date or a list of them, as TOML or Python gives it, in the form of `moments`."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return " ".join(map(as_text, given))
    return given.isoformat() if isinstance(given, date) else str(given)
