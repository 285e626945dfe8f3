"""`running.json`: what a live sweep is doing, for `sweep.status`. No result depends on it."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

FILE = "running.json"
_STALE_SECONDS = 60  # a sweep that was killed leaves its last one behind


class RunningTrial(BaseModel):
    """One trial that has a worker."""

    trial: str
    name: str
    stage: int
    seconds: float


class Heartbeat(BaseModel):
    """The running trials and the time left. A sweep writes it anew every few seconds."""

    time: float
    trials: list[RunningTrial]
    seconds_left: float | None

    def write(self, folder: Path) -> None:
        """A failure to write it is ignored: if the disk is full, the next result will say so."""
        with suppress(OSError):
            (unfinished := folder / f".{FILE}").write_text(self.model_dump_json(), "utf-8")
            unfinished.replace(folder / FILE)

    @staticmethod
    def remove(folder: Path) -> None:
        """The sweep has ended."""
        for name in (FILE, f".{FILE}"):
            (folder / name).unlink(missing_ok=True)

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The folder's heartbeat, or None if no sweep is running in it."""
        with suppress(OSError, ValidationError):
            found = cls.model_validate_json((folder / FILE).read_bytes())
            return found if time.time() - found.time < _STALE_SECONDS else None
        return None
