"""Write a results folder, so that no crash can leave it unreadable.

Each file is written under a hidden name and then renamed, and a trial's row in `trials.parquet` is
written last. A lock keeps a second sweep out. The file system must allow renaming and appending,
but needs no symbolic links, so it can be exFAT, an SMB share or a mounted cloud drive.

`plugins/HASH/` has a copy of each plug-in's code as it ran, with the user's modules that it
imports, under the hash in the column `plugins`. No report runs that code, and `--plugin` can name
it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cgl.common.errors import InputError
from cgl.common.writing import DRAFT, write_file
from cgl.evaluation.metrics import validation_curve
from cgl.plugins.bundle import Bundle
from sweep.config.data_entry import DataEntry
from sweep.storage import manifest
from sweep.storage.manifest import Manifest
from sweep.storage.parquet import SCHEMAS, part_keys, part_path, read_part, table_of, tables_of
from sweep.storage.trial import DIVERGED, Record

PLUGINS = "plugins"  # has a folder for each hash of a plug-in's code
_LOCK = ".lock"
_LEFT_BEHIND = (_LOCK, DRAFT, f".{manifest.FILE}")  # by a sweep that was killed as it began
_EMPTY = "empty"  # a part with no rows, so that a table opens before any trial has finished


def check_folder(folder: Path, datasets: dict[str, DataEntry]) -> None:
    """Raise `InputError` unless a sweep on these data may write to `folder`.

    It may add datasets to the folder's, but no name may come to mean other data.
    """
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"--out {folder}: is a file; name a folder")
    if (folder / manifest.FILE).exists():
        stored = Manifest.read(folder)
        old, new = ({n: d.fingerprint for n, d in ds.items()} for ds in (stored.datasets, datasets))
        if set(old.values()).isdisjoint(new.values()) or old | new != new | old:
            raise InputError(
                f"--out {folder}: holds results of other data ({stored.data}), or of the same "
                "files as another option or release read them; name another folder"
            )
    elif part_path(folder, "trials", _EMPTY).exists():
        return  # a sweep that has lost its manifest. No trial of other data has an id of this one
    elif others := sorted(
        each.name for each in folder.iterdir() if not each.name.startswith(_LEFT_BEHIND)
    ):
        raise InputError(f"--out {folder}: holds {others[0]} and no sweep; name an empty folder")


def finished_rows(
    folder: Path, objective: str = "ACC", curves: bool = False
) -> dict[str, dict[str, Any]]:
    """The stored trials that need not run again: whole ones, pruned ones and diverged ones.

    A search trial that is older than the metric `objective` does run again. With `curves`, a search
    trial's row also has its validation metrics by stage, as `validation_curve`.
    """
    rows = {}
    present = {table: set(part_keys(folder, table)) for table in SCHEMAS}
    for key in part_keys(folder, "trials"):
        for row in read_part(folder, "trials", key).to_pylist():
            done = row["status"] != "failed" and row["dataset_key"] in present["samples"]
            done = done and all(key in present[table] for table in tables_of(row))
            if row["phase"] == "search" and f"val_{objective.lower()}" not in row:
                done = done and key in present["metrics"]
            if done and curves and row["phase"] == "search":
                tables = (read_part(folder, t, key).to_pandas() for t in ("scores", "metrics"))
                row["validation_curve"] = validation_curve(*tables)
            if done or (row["error"] or "").startswith(DIVERGED):
                rows[key] = row
    return rows


class Store:
    """The one writer of a folder. Get it from `open_store`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, record: Record) -> None:
        """Store a trial. Its row goes last, so a trial with a row is whole."""
        key, written = record.row["trial"], []
        for table, frame in record.tables.items():
            if len(frame) or table not in ("ranks", "forward", "losses"):
                self.write_part(table, key, table_of(table, frame, trial=key))
                written.append(table)
        row = record.row | {"stored_tables": " ".join(written)}
        self.write_part("trials", key, pa.Table.from_pylist([row], SCHEMAS["trials"]))

    def add_samples(self, dataset_key: str, members: pd.DataFrame) -> None:
        """Store who is in which set of a dataset."""
        rows = table_of("samples", members, dataset_key=dataset_key)
        self.write_part("samples", dataset_key, rows)

    def add_plugin(self, bundle: Bundle) -> None:
        """Keep a copy of a plug-in's code, for people to read. Nothing ever runs it unasked."""
        for name, code in bundle.files.items():
            path = self.folder / PLUGINS / bundle.digest / name
            path.parent.mkdir(parents=True, exist_ok=True)
            write_file(path, code)

    def write_manifest(self, content: Manifest) -> None:
        """Replace the manifest."""
        write_file(self.folder / manifest.FILE, content.model_dump_json(indent=1).encode())

    def write_part(self, table: str, key: str, rows: pa.Table) -> None:
        """Replace one part."""
        content = pa.BufferOutputStream()
        pq.write_table(rows, content, compression="zstd", write_page_checksum=True)
        write_file(part_path(self.folder, table, key), content.getvalue().to_pybytes())


@contextmanager
def open_store(folder: Path, content: Manifest) -> Iterator[Store]:
    """Make the folder, or take up the one that is there, and hold it against other sweeps."""
    check_folder(folder, content.datasets)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK, timeout=0).acquire()
    except filelock.Timeout:
        raise InputError(f"--out {folder}: another sweep is writing to it") from None
    with lock:
        check_folder(folder, content.datasets)  # another may have begun it meanwhile
        store = Store(folder)
        if not (folder / manifest.FILE).exists():
            store.write_manifest(content)
        for table, schema in SCHEMAS.items():
            (folder / f"{table}.parquet").mkdir(exist_ok=True)
            store.write_part(table, _EMPTY, schema.empty_table())
        for key in part_keys(folder, "trials"):  # one schema, also after a release adds a field
            rows = read_part(folder, "trials", key)
            if set(rows.column_names) - set(pq.read_schema(part_path(folder, "trials", key)).names):
                store.write_part("trials", key, rows)
        yield store
