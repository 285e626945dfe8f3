"""CSV that a spreadsheet opens without running any of it."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from sweep.reporting.document import Marks


def _text(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def as_text(data: pd.DataFrame) -> pd.DataFrame:
    """Text that could start a formula gets a leading apostrophe."""
    texts = {name: data[name].map(_text) for name in data.select_dtypes(["object", "str"])}
    return data.assign(**texts).rename(columns=_text)


def csv(data: pd.DataFrame, marks: Marks) -> str:
    """Numbers keep all digits."""
    safe = as_text(data).assign(**asdict(marks))
    return str(safe.to_csv(index=False, lineterminator="\r\n"))
