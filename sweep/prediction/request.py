"""What the user asks to have ranked, checked before anything is trained."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.benchmarks.transactions.moments import as_text, moment, moments
from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError

Name = str | os.PathLike[str]
Moment = str | float | date
OF_TRANSACTIONS = ("share", "since", "before", "stage_starts", "save", "resume", "explain")
#: The options that only some sweeps have a use for, each with what such a sweep does.
_NEEDS = dict.fromkeys(OF_TRANSACTIONS, "classifies the accounts of a network of transactions")
_NEEDS |= {"of_class": "classifies", "labelled_too": "classifies", "top": "predicts links"}


@dataclass(frozen=True)
class Request:
    """The options of `sweep.predict`. Times are in Unix seconds."""

    seeds: int | None
    of_class: str | None
    labelled_too: bool
    device: str
    share: float | None
    accounts: pd.Index | None
    since: float | None
    before: float | None
    stage_starts: tuple[float, ...]
    save: Path | None
    resume: Path | None
    top: int | None = None
    explain: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("seeds", 1), ("top", 1), ("explain", 0)):
            count = getattr(self, name)
            if count is not None and (type(count) is not int or count < least):
                raise InputError(f"{name} must be a whole number from {least}, not {count!r}")
        share = self.share
        if share is not None and not (isinstance(share, float) and 0 < share < 1):
            raise InputError(f"--share must lie between 0 and 1, such as 0.0004, not {share!r}")

    def refuse_options_but(self, *known: str) -> None:
        """Raise `InputError` if an option is given that this sweep has no use for."""
        for option, does in _NEEDS.items():
            value = getattr(self, option)
            if option not in known and value is not False and value not in (None, ()):
                flag = option.removeprefix("of_").replace("_", "-")
                raise InputError(f"--{flag} needs a sweep that {does}")

    def wanted(self, names: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A mask of the listed ones, or else of the unlabelled ones. The dates play no part."""
        if self.accounts is None:
            return self.labelled_too | (labels == UNLABELLED)
        return _stripped(names).isin(_stripped(self.accounts))

    def check_found(self, names: np.ndarray) -> None:
        """Say if there is nothing to rank, or if listed accounts are not among these."""
        if self.accounts is None:
            if not len(names):
                raise InputError("every sample has a label; to rank them all, add --labelled-too")
            return
        missing = self.accounts[~_stripped(self.accounts).isin(_stripped(names))]
        if len(missing) == len(self.accounts):
            raise InputError(f"--accounts: the data have none of them, such as {missing[0]!r}")
        if len(missing):
            note(f"listed accounts that the data lack: {len(missing):,}, such as {missing[0]!r}")


def note(text: str) -> None:
    """Tell the user."""
    print(f"Note: {text}.", file=sys.stderr)


def seconds(given: Moment | None, option: str) -> float | None:
    """The moment that an option names, if it is given."""
    return None if given is None else moment(as_text(given), option)


def as_moments(given: str | Iterable[Moment]) -> tuple[float, ...]:
    """The moments that `--stage-starts` names."""
    return moments(as_text(given), "--stage-starts")


def _stripped(names: np.ndarray | pd.Index) -> pd.Index:
    """An id as a list gives it back: with no blank at its ends, and with one kind of line break."""
    return pd.Index(names, dtype="str").str.strip().str.replace("\r\n?", "\n", regex=True)
