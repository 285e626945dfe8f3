"""Sources of node streams. The names of the files in a folder decide its layout.

Edges are undirected, an edge that is listed twice counts once, and self-loops are ignored. A node
that is removed takes its edges with it. There can be 2 to 1,000 classes, and of two, F1 is that of
the class whose name sorts second.
"""

from dataclasses import replace
from pathlib import Path

from cgl.common.errors import InputError
from cgl.io.request import Data
from cgl.io.stream import Stream
from cgl.io.streams import elliptic, ogb, plain, steps

#: The reader of each layout that takes no options, by a file or folder that only it has.
_READERS = {
    "stream_edges": steps.read,
    "elliptic_txs_*.csv": elliptic.read,
    "edge.csv.gz": ogb.read,
    "raw/edge.csv.gz": lambda folder: ogb.read(folder / "raw"),
}


def read_stream(folder: Path, data: Data | None = None) -> Stream | None:
    """The stream in `folder`, or None if it has none of the layouts.

    Of `data`, only `date_order`, `decimal` and `time_unit` apply to a stream.
    """
    data = data or Data()
    try:
        for mark, read in _READERS.items():
            if any(folder.glob(mark)):
                return _with_unused_options(read(folder), data)
        if any(folder.glob("nodes.*")):
            return plain.read(folder, data)
        if any(folder.glob("raw/elliptic_txs_*.csv")):  # where PyG puts them
            return _with_unused_options(elliptic.read(folder / "raw"), data)
        return None
    except InputError as error:
        named = str(error).startswith(str(folder))
        raise InputError(str(error) if named else f"{folder}: {error}") from None


def _with_unused_options(stream: Stream, data: Data) -> Stream:
    """They are not refused, because another dataset of the same sweep may need them."""
    given = [name for name in ("date_order", "decimal", "time_unit") if getattr(data, name)]
    if not given:
        return stream
    flags = ", ".join(f"--{name.replace('_', '-')}" for name in given)
    note = f"This layout has one spelling of numbers and times, so it ignores {flags}."
    return replace(stream, notes=(*stream.notes, note))
