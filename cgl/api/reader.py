"""The base class of a user's file reader."""

from pathlib import Path
from typing import Any

from cgl.api.part import Part, VisibleFields


class Reader(Part):
    """Turns the user's files into data.

    It runs on the driver, once for each combination of the values of its fields, which are the only
    settings that it sees. All those versions of the data stay in memory during the sweep.
    """

    def __init__(self, settings: VisibleFields) -> None:
        self.settings = settings

    def read(self, paths: list[Path]) -> Any:
        """Return a `sweep.Data`, or a PyG `Data` as `sweep.save_stream` takes it.

        On the benchmark `classes`, a graph needs no times. The result is checked like any other
        data.
        """
        raise NotImplementedError
