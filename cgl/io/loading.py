"""Read data that have times: a node stream or a network of transactions, whichever they are."""

from collections.abc import Callable
from dataclasses import replace

from cgl.common.errors import InputError
from cgl.io.finding import paths_of
from cgl.io.other_kinds import MANY_GRAPHS
from cgl.io.request import (
    MOLECULE_ROLES,
    PYG_COLLECTIONS,
    PYG_PREFIX,
    Data,
    is_pyg_collection,
    is_pyg_graph,
    options_of,
)
from cgl.io.stream import Stream
from cgl.io.streams import read_stream
from cgl.io.transactions.files import load_network
from cgl.io.transactions.network import TransactionNetwork


def load_data(
    data: Data, synthetic: Callable[[], TransactionNetwork | Stream]
) -> TransactionNetwork | Stream:
    """Whichever `data` holds. With no source, what `synthetic` makes."""
    paths = paths_of(data)
    if data.sides or data.direction:
        raise InputError("--sides and --direction are for timed edges, with benchmark = links")
    if roles := [role for role in MOLECULE_ROLES if role in data.columns]:
        raise InputError(f"--column {roles[0]} is for a table of SMILES, with benchmark = graphs")
    if is_pyg_collection(data.source) or any(
        p.as_posix().startswith(PYG_COLLECTIONS) for p in paths
    ):
        raise InputError(f"the data are {MANY_GRAPHS}")
    if data.source is None:
        _no_options(data, "needs --data: the synthetic data are not read from a file")
        return synthetic()
    if is_pyg_graph(data.source) or any(str(p).startswith(PYG_PREFIX) for p in paths):
        raise InputError(
            "a PyG graph is read with benchmark = classes; to use it as a stream with times, "
            "write it out with sweep.save_stream"
        )
    lone = len(paths) == 1 and not any(paths[0].glob("transactions.*"))
    if lone and (found := read_stream(paths[0], data)):
        others = replace(data, date_order=None, decimal=None, time_unit=None)
        _no_options(others, f"is for transactions, and {paths[0]} is a node stream")
        return found
    return load_network(data)


def _no_options(data: Data, cause: str) -> None:
    if data.labels is not None:
        raise InputError(f"--labels {cause}")
    if options := options_of(data):
        flag = "column" if data.columns else next(iter(options)).replace("_", "-")
        raise InputError(f"--{flag} {cause}")
