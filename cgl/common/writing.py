"""Write files whole or not at all, even if the disk fills up or the process is stopped.

The content goes to a hidden draft in the same folder, which is renamed once it is on the disk.
"""

import errno
import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cgl.common.errors import InputError

#: How a draft's name begins. Only a process that is killed outright leaves one behind.
DRAFT = ".unfinished-"
#: A file's bytes, or a function that writes them.
Content = bytes | Callable[[BinaryIO], object]


def new_file(path: Path, option: str) -> Path:
    """The path that an option names. Raises `InputError` unless a new file can be made there."""
    if os.path.lexists(path) or not os.path.isdir(path.parent):  # noqa: PTH112
        raise InputError(f"{option} {path}: name a new file, in a folder that exists")
    check_writable(path, option)
    return path


def check_writable(path: Path, option: str) -> None:
    """Raise `InputError` unless the nearest folder above `path` takes a file of that name."""
    try:
        folder = next(each for each in path.absolute().parents if os.path.lexists(each))
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder) as scratch:
            Path(scratch, path.name).write_bytes(b"\n")
    except OSError as error:
        raise InputError(f"{option} {path}: cannot be written: {error.strerror}") from None


def write_file(path: Path, content: Content) -> None:
    """Write a file, in the place of any that has this name."""
    write_files({path: content})


def write_new_file(path: Path, content: Content) -> None:
    """Write a file. Raises `FileExistsError` if another has taken its name meanwhile."""
    with _drafts({path: content}) as drafts, _naming(path):
        if os.path.lexists(path):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
        drafts[path].replace(path)


def write_files(files: Mapping[Path, Content], remove: Iterable[Path] = ()) -> None:
    """Remove some files and write others, but change none before all drafts are complete."""
    stale = list(remove)

    def put_in_place() -> None:
        for path in stale:
            path.unlink(missing_ok=True)
        for path, draft in drafts.items():
            with _naming(path):
                draft.replace(path)

    with _drafts(files) as drafts:
        try:
            put_in_place()
        except KeyboardInterrupt:  # to stop here would leave old files among the new ones
            drafts = {path: draft for path, draft in drafts.items() if draft.exists()}
            put_in_place()
            raise


@contextmanager
def _drafts(files: Mapping[Path, Content]) -> Iterator[dict[Path, Path]]:
    """A complete draft for each path. Those that the block does not rename are removed."""
    drafts = {path: path.with_name(DRAFT + secrets.token_hex(8)) for path in files}
    try:
        for path, content in files.items():
            with _naming(path), drafts[path].open("xb") as file:
                if path.is_dir():  # or else the renaming would fail, after that of other files
                    raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
                if callable(content):
                    content(file)
                else:
                    file.write(content)
                file.flush()
                os.fsync(file.fileno())
        yield drafts
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Let an error name the user's file, and not its draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
