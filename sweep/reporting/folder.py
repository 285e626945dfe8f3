"""Replace a report. Only files that an earlier report wrote are ever removed."""

from pathlib import Path

from cgl.errors import InputError

_LIST = ".report-files"


def check_folder(folder: Path) -> None:
    """Raise `InputError` unless `folder` is new, empty, or holds a report."""
    if folder.is_file():
        raise InputError(f"--out {folder}: is a file; name a folder")
    if not (folder / _LIST).exists() and (others := sorted(folder.glob("*"))):
        raise InputError(f"--out {folder}: holds {others[0].name} and no report; name another")


def write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """Write `files`, and remove those of the last report that would now be stale."""
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / _LIST
    record.touch()
    stale = set(record.read_text(encoding="utf-8", errors="replace").splitlines()) - set(files)
    for path in list(folder.rglob("*")):
        if path.relative_to(folder).as_posix() in stale:
            path.unlink(missing_ok=True)
    record.write_text("\n".join(files), encoding="utf-8")
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
