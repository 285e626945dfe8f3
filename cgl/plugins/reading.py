"""Read data through a plug-in's reader."""

import tempfile
from pathlib import Path

from torch_geometric.data import Data as Graph

from cgl.data.files import load_data
from cgl.data.finding import paths_of
from cgl.data.network import Network
from cgl.data.request import Data, options_of
from cgl.data.stream import Stream
from cgl.data.streams.pyg import save_stream
from cgl.errors import InputError
from cgl.plugins.adapter import instance
from cgl.plugins.registry import bundle_of
from cgl.settings import Settings


def read(data: Data, settings: Settings) -> Network | Stream:
    """What the reader makes of the paths, checked as any other data are."""
    name = f"the reader {settings.reader}"
    if not (paths := paths_of(data)):
        raise InputError(f"{name} needs files: name them with --data")
    if data.labels is not None or options_of(data):
        raise InputError(f"{name} gets --data alone; it takes no --labels and no reading option")
    try:
        given = instance(settings, "reader").read(paths)
        if isinstance(given, Graph):
            with tempfile.TemporaryDirectory() as folder:
                save_stream(given, Path(folder, "stream"))
                return load_data(Data(Path(folder, "stream")), settings.benchmark)
        if not isinstance(given, Data) or given.source is None:
            raise InputError("it must return a sweep.Data that has a source, or a PyG Data")
        return load_data(given, settings.benchmark)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except Exception as error:
        cause = bundle_of(settings.plugged()["reader"]).explain(error)
        raise InputError(f"{name}: {cause}") from error
