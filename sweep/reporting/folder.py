"""Replace a report, whole or not at all. Only files that an earlier report wrote are removed."""

from pathlib import Path

from cgl.common.errors import InputError
from cgl.common.writing import DRAFT, check_writable, write_files

_LIST = ".report-files"


def check_folder(folder: Path) -> None:
    """Raise `InputError` unless `folder` can be written, and is new, empty, or holds a report."""
    if folder.is_file():
        raise InputError(f"--out {folder}: is a file; name a folder")
    others = sorted(each for each in folder.glob("*") if not each.name.startswith(DRAFT))
    if others and not (folder / _LIST).exists():
        raise InputError(f"--out {folder}: holds {others[0].name} and no report; name another")
    check_writable(folder / "index.html", "--out")


def write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """Write `files`, and remove those of the last report that would now be stale.

    If one of them cannot be written, the last report stays as it is.
    """
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / _LIST
    record.touch()  # so that the folder is known as a report's, even if no more is written
    stale = set(record.read_text(encoding="utf-8", errors="replace").splitlines()) - set(files)
    for name in files:
        (folder / name).parent.mkdir(exist_ok=True)
    write_files(
        {record: "\n".join(files).encode()} | {folder / name: each for name, each in files.items()},
        remove=[path for path in folder.rglob("*") if path.relative_to(folder).as_posix() in stale],
    )
