"""What the user asks to have ranked, checked before anything is trained."""

import csv
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.benchmarks.transactions.moments import as_text, moment, moments
from cgl.data.sample_set import UNLABELLED
from cgl.data.values import HEX
from cgl.errors import InputError

Name = str | os.PathLike[str]
Moment = str | float | date
_HEADERS = ("id", "address", "account", "node")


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

    def __post_init__(self) -> None:
        for name, count in (("seeds", self.seeds), ("top", self.top)):
            if count is not None and (type(count) is not int or count < 1):
                raise InputError(f"{name} must be a whole number from 1, not {count!r}")
        share = self.share
        if share is not None and not (isinstance(share, float) and 0 < share < 1):
            raise InputError(f"--share must lie between 0 and 1, such as 0.0004, not {share!r}")

    def wanted(self, names: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A mask of the listed ones, or else of the unlabelled ones. The dates play no part."""
        if self.accounts is None:
            return self.labelled_too | (labels == UNLABELLED)
        return pd.Index(names).isin(self.accounts)

    def check_found(self, names: np.ndarray) -> None:
        """Say if there is nothing to rank, or if listed accounts are not among these."""
        if self.accounts is None:
            if not len(names):
                raise InputError("every sample has a label; to rank them all, add --labelled-too")
            return
        missing = self.accounts[~self.accounts.isin(names)]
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


def new_file(path: Path, option: str) -> Path:
    """The path, unless writing to it would fail or replace a file."""
    if os.path.lexists(path) or not path.parent.is_dir():
        raise InputError(f"{option} {path}: name a new file, in a folder that exists")
    return path


def listed_ids(given: Name | Iterable[str]) -> pd.Index:
    """These ids, or those in the first column of this file. Addresses become lower case."""
    ids = _first_column(Path(given)) if isinstance(given, str | os.PathLike) else given
    names = pd.Index([str(each).strip() for each in ids], dtype="str")
    if not len(names):
        raise InputError("--accounts lists no account")
    return names.where(~names.str.fullmatch(HEX), names.str.lower()).unique()


def _first_column(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            ids = [row[0] for row in csv.reader(file) if row and row[0].strip()]
    except OSError as error:
        raise InputError(f"--accounts {path}: {error.strerror}") from None
    except (UnicodeError, csv.Error):
        raise InputError(f"--accounts {path}: expected UTF-8 text, an id on each line") from None
    return ids[1:] if ids and ids[0].strip().lower() in _HEADERS else ids
