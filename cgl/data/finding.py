"""Which files `--data` and `--labels` stand for."""

import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from cgl.data import pickles
from cgl.data.cells import TABLE_ENDINGS
from cgl.data.labels import merged, plain_ids
from cgl.data.network import NORMAL, PHISHING
from cgl.data.request import Data
from cgl.data.tables import only_file
from cgl.errors import InputError

# A second-order folder holds the files of neighbours, who do not share the label.
_LABELLED_FOLDER = re.compile(r"(phishing|normal)(?![a-z])(?!.*second)", re.IGNORECASE)
_REMEDY = "name the files with --data and --labels"


@dataclass
class Found:
    """Files of transactions, and the labels that come with them."""

    files: list[Path] = field(default_factory=list)
    label_files: list[Path] = field(default_factory=list)
    by_folder: pd.Series = field(default_factory=lambda: pd.Series([], pd.Index([], "str"), int))
    unread: list[str] = field(default_factory=list)


def paths_of(data: Data) -> list[Path]:
    """What `source` names, as it was given."""
    source = data.source
    if source is None or isinstance(source, pd.DataFrame):
        return []
    return [Path(source)] if isinstance(source, str | os.PathLike) else list(map(Path, source))


def find(data: Data) -> Found:
    """Expand globs and folders. A file that is named twice is read once."""
    found = Found()
    for given in paths_of(data):
        like = glob.glob(str(given), recursive=True)  # noqa: PTH207
        matches = [given] if given.exists() else sorted(map(Path, like))
        if not matches:
            raise InputError(f"{given}: no such file or folder")
        for path in matches:
            if path.is_dir():
                _add_folder(found, path, look_for_labels=data.labels is None)
            else:
                found.files.append(path)
    if isinstance(data.labels, str | os.PathLike):
        found.label_files = [Path(data.labels)]
        if not found.label_files[0].is_file():
            raise InputError(f"{data.labels}: no such file")
    distinct = {path.resolve(): path for path in found.files}
    for path in found.label_files:
        if len(distinct) > 1:
            distinct.pop(path.resolve(), None)
    found.files = list(distinct.values())
    return found


def _add_folder(found: Found, folder: Path, look_for_labels: bool) -> None:
    entries = _visible(folder)
    if look_for_labels and any(folder.glob("labels.*")):
        found.label_files.append(only_file(folder, "labels", _REMEDY))
    if any(folder.glob("transactions.*")):
        table = only_file(folder, "transactions", _REMEDY)
        found.files += _tables_in(table) if table.is_dir() else [table]
        return
    read = [each for each in entries if each.is_dir() and _LABELLED_FOLDER.match(each.name)]
    for each in read:
        _add_labelled(found, each)
    if not read and _LABELLED_FOLDER.match(folder.resolve().name) and _named_by_address(folder):
        _add_labelled(found, folder)
        return
    if not read:
        read = [each for each in _tables_in(folder) if not each.match("labels.*")]
        found.files += read
    if not read:
        raise InputError(
            f"{folder}: holds no transactions.csv or transactions.parquet, no other table and no "
            "node stream. If its subfolders hold the data, name them with --set dataset=NAME,NAME"
        )
    found.unread += [e.name for e in sorted(set(entries) - set(read)) if not e.match("labels.*")]


def _add_labelled(found: Found, folder: Path) -> None:
    """One file for each address, which is its name."""
    files = _tables_in(folder)
    if not files:
        raise InputError(f"{folder}: holds no CSV file")
    label = PHISHING if folder.resolve().name.lower().startswith("phishing") else NORMAL
    names = pd.Series([re.sub(r"^export-|\..*", "", path.name) for path in files])
    where = f"{folder} and the folders before it"
    found.by_folder = merged(found.by_folder, pd.Series(label, plain_ids(names)), where)
    found.files += files
    found.unread += [each.name for each in sorted(set(_visible(folder)) - set(files))]


def _named_by_address(folder: Path) -> bool:
    return all(re.match(r"(export-)?0x", path.name) for path in _tables_in(folder))


def _tables_in(folder: Path) -> list[Path]:
    endings = (*TABLE_ENDINGS, *pickles.ENDINGS)
    return [each for each in _visible(folder) if each.suffix.lower() in endings and each.is_file()]


def _visible(folder: Path) -> list[Path]:
    return sorted(
        each
        for each in folder.iterdir()
        if not each.name.startswith((".", "__", "~$", "SYNTHETIC"))
    )
