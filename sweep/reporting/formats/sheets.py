"""CSV that a spreadsheet opens without running any of it."""

import io
import re
from dataclasses import asdict
from typing import Any, BinaryIO

import pandas as pd

from sweep.reporting.document import Marks

# A spreadsheet that expects semicolons or tabs also begins a cell after those, and after a line
# break, whatever the quotes say.
_CELL_BEGINS = r"(?:^|(?<=[\r\n\t;]))"
_FORMULA_FOLLOWS = r"""(?=[\s'"]*[=+@-])"""
_RISKY = re.compile(_CELL_BEGINS + _FORMULA_FOLLOWS)
_ESCAPED = re.compile(f"{_CELL_BEGINS}'{_FORMULA_FOLLOWS}")


def escaped(value: Any) -> Any:
    """Text gets an apostrophe wherever it could start a formula. Other values stay as they are."""
    return _RISKY.sub("'", value) if isinstance(value, str) else value


def unescaped(text: str) -> str:
    """The text that `escaped` was given."""
    return _ESCAPED.sub("", text)


def write_csv(data: pd.DataFrame, file: BinaryIO) -> None:
    """Write in UTF-8. Numbers keep all digits."""
    texts = data.select_dtypes(["object", "str", "category"])
    safe = data.assign(**{name: data[name].map(escaped) for name in texts}).rename(columns=escaped)
    # Only the characters of this line end get a cell its quotes, so it must hold both.
    safe.to_csv(file, index=False, lineterminator="\r\n")


def csv(data: pd.DataFrame, marks: Marks) -> str:
    """A report's table, with a column for each mark."""
    write_csv(data.assign(**asdict(marks)), file := io.BytesIO())
    return file.getvalue().decode()
