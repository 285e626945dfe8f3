"""Which files of transactions and of labels `--data` and `--labels` stand for.

If a folder holds a file named `transactions.*`, only that file is read as transactions. Otherwise
all its tables are, and its JSON files only if it has no other table. A file named `labels.*` is
found without `--labels`.

XBlock's downloads have one CSV file for each address. A folder whose name begins with `Phishing`,
`Normal` or `Non-phishing` gives that label to the addresses that its files are named after. Those
files may also lie in a subfolder of first-order nodes. Second-order folders are not read.
"""

import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from cgl.common.errors import InputError
from cgl.io import other_kinds
from cgl.io.cells import TABLE_ENDINGS, is_json
from cgl.io.finding import paths_of
from cgl.io.request import Data
from cgl.io.tables import only_file
from cgl.io.transactions import pickles
from cgl.io.transactions.labels import merged, no_labels, plain_ids
from cgl.io.transactions.network import NORMAL, PHISHING

# A second-order folder holds the files of neighbours, who do not share the label.
_LABELLED_FOLDER = re.compile(r"(?i)(phishing|normal|non.?phishing)(?![a-z])(?!.*(second|2nd))")
_FIRST_ORDER = re.compile(r"(?i)first|1st")
_REMEDY = "name the files with --data and --labels"


@dataclass
class Found:
    """Files of transactions, and the labels that come with them."""

    files: list[Path] = field(default_factory=list)
    label_files: list[Path] = field(default_factory=list)
    by_folder: pd.Series = field(default_factory=no_labels)
    unread: list[str] = field(default_factory=list)


def find(data: Data) -> Found:
    """Expand globs and folders. A file that is named twice is read once."""
    found = Found()
    for given in paths_of(data):
        matches = [given] if given.exists() else _matches(given)
        if not matches:
            raise InputError(f"{given}: no such file or folder")
        for path in matches:
            if path.is_dir():
                _add_folder(found, path, data)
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


def _matches(pattern: Path) -> list[Path]:
    """The folders at the start of a glob are taken as they are spelt, if they exist."""
    root = next((folder for folder in pattern.parents if folder.is_dir()), Path())
    like = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return sorted(root / each for each in like)


def _add_folder(found: Found, folder: Path, data: Data) -> None:
    entries = _visible(folder)
    if data.labels is None and any(folder.glob("labels.*")):
        found.label_files.append(only_file(folder, "labels", _REMEDY))
    if any(folder.glob("transactions.*")):
        table = only_file(folder, "transactions", _REMEDY)
        found.files += _tables_in(table) if table.is_dir() else [table]
        return
    if kind := other_kinds.by_content(folder):
        raise InputError(f"{folder}: seems to be {kind}")
    read = [each for each in entries if each.is_dir() and _LABELLED_FOLDER.match(each.name)]
    for each in read:
        _add_labelled(found, each)
    if not read and _LABELLED_FOLDER.match(folder.resolve().name) and _named_by_address(folder):
        _add_labelled(found, folder)
        return
    if not read:
        read = _tables_in(folder, data.labels)
        found.files += read
    if not read:
        for entry in entries:
            if kind := other_kinds.by_ending(entry):
                raise InputError(f"{folder}: holds no table. {entry.name} is {kind}")
        raise InputError(
            f"{folder}: holds no transactions.csv or transactions.parquet, no other table and no "
            "node stream. If its subfolders hold the data, name them with --set dataset=NAME,NAME"
        )
    found.unread += [e.name for e in sorted(set(entries) - set(read)) if not e.match("labels.*")]


def _add_labelled(found: Found, folder: Path) -> None:
    """One file for each address, which is its name, here or in a folder of first-order nodes."""
    label = PHISHING if folder.resolve().name.lower().startswith("phishing") else NORMAL
    files = _tables_in(folder)
    inner = [each for each in _visible(folder) if each.is_dir() and _FIRST_ORDER.search(each.name)]
    if len(inner) == 1 and not (files and _named_by_address(folder)):
        found.unread += [each.name for each in _visible(folder) if each not in inner]
        folder, files = inner[0], _tables_in(inner[0])
    if not files:
        raise InputError(f"{folder}: holds no CSV file, and no one folder of first-order nodes")
    names = pd.Series([re.sub(r"^export-|\..*", "", path.name) for path in files])
    where = f"{folder} and the folders before it"
    found.by_folder = merged(found.by_folder, pd.Series(label, plain_ids(names)), where)
    found.files += files
    found.unread += [each.name for each in sorted(set(_visible(folder)) - set(files))]


def _named_by_address(folder: Path) -> bool:
    return all(re.match(r"(export-)?0x", path.name) for path in _tables_in(folder))


def _tables_in(folder: Path, labels: object = None) -> list[Path]:
    """All but the labels. Beside other tables, a JSON file is more often a description of them."""
    endings = (*TABLE_ENDINGS, *pickles.ENDINGS)
    given = Path(labels).resolve() if isinstance(labels, str | os.PathLike) else None
    tables = [
        each
        for each in _visible(folder)
        if each.suffix.lower() in endings and each.is_file() and not each.name.startswith("labels.")
    ]
    others = [each for each in tables if not is_json(each)]
    return others if any(each.resolve() != given for each in others) else tables


def _visible(folder: Path) -> list[Path]:
    return sorted(
        each
        for each in folder.iterdir()
        if not each.name.startswith((".", "__", "~$", "SYNTHETIC"))
    )
