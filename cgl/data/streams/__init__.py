"""Sources of node streams: one file for each layout. docs/stream-input.md describes them."""

from pathlib import Path

from cgl.data.request import Data
from cgl.data.stream import Stream
from cgl.data.streams import elliptic, ogb, plain, steps
from cgl.errors import InputError

#: Each layout's reader, by a file or folder that only it has.
_READERS = {
    "stream_edges": steps.read,
    "elliptic_txs_*.csv": elliptic.read,
    "edge.csv.gz": ogb.read,
    "raw/edge.csv.gz": lambda folder: ogb.read(folder / "raw"),
    "nodes.*": plain.read,
}


def read_stream(folder: Path, data: Data | None = None) -> Stream | None:
    """The stream in `folder`, or None if it has none of the layouts.

    Of `data`, only `date_order`, `decimal` and `time_unit` apply to a stream.
    """
    reader = next((read for mark, read in _READERS.items() if any(folder.glob(mark))), None)
    try:
        return reader(folder) if reader else None
    except InputError as error:
        named = str(error).startswith(str(folder))
        raise InputError(str(error) if named else f"{folder}: {error}") from None
