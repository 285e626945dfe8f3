"""A time limit as users type it."""

import re

from cgl.common.errors import InputError

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(d|days?|h|hours?|m|min|minutes?|s|sec|seconds?)\s*"


def seconds_of(limit: str) -> float:
    """From such text as `20m` or `1h30m`. A number with no unit is ambiguous, and is refused."""
    text = str(limit).strip().lower()
    seconds = sum(float(count) * _SECONDS[unit[0]] for count, unit in re.findall(_PART, text))
    if not (re.fullmatch(f"(?:{_PART})+", text) and seconds):
        raise InputError(f"--time-limit {limit}: give a time with its unit, such as 20m or 1h30m")
    return seconds
