"""CSV that a spreadsheet opens without running any of it."""

from typing import Any

import pandas as pd


def _text(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def csv(data: pd.DataFrame, synthetic: bool) -> str:
    """Text that could start a formula gets a leading apostrophe. Numbers keep all digits."""
    texts = {name: data[name].map(_text) for name in data.select_dtypes(["object", "str"])}
    safe = data.assign(**texts).assign(synthetic=synthetic).rename(columns=_text)
    return str(safe.to_csv(index=False, lineterminator="\r\n"))
