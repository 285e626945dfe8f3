"""Read data through a plug-in's reader."""

from typing import Any

from torch_geometric.data import Data as Graph

from cgl.benchmarks.base import Benchmark
from cgl.common.errors import InputError
from cgl.io.finding import paths_of
from cgl.io.request import Data, options_of
from cgl.plugins.loading import bundle_of
from cgl.settings.parts import PartSettings


def read(data: Data, reader: PartSettings, benchmark: type[Benchmark]) -> Any:
    """What the reader makes of the paths, checked as any other data are."""
    name = f"the reader {reader.name}"
    if not (paths := paths_of(data)):
        raise InputError(f"{name} needs files: name them with --data")
    if data.labels is not None or options_of(data):
        raise InputError(f"{name} gets --data alone; it takes no --labels and no reading option")
    try:
        given = reader.code(reader.visible()).read(paths)
        if isinstance(given, Graph):
            return benchmark.load_pyg(given)
        if not isinstance(given, Data) or given.source is None:
            raise InputError("it must return a sweep.Data that has a source, or a PyG Data")
        return benchmark.load(given)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except Exception as error:
        cause = bundle_of(reader.declared).explain(error)
        raise InputError(f"{name}: {cause}") from error
