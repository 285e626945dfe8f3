"""The base class of a user's file reader."""

from pathlib import Path
from typing import Any

from cgl.api.part import Part, VisibleFields


class Reader(Part):
    """Turns the user's files into data."""

    def __init__(self, settings: VisibleFields) -> None:
        self.settings = settings

    def read(self, paths: list[Path]) -> Any:
        """Return a `sweep.Data`, or a PyG `Data` as `sweep.save_stream` takes it."""
        raise NotImplementedError
