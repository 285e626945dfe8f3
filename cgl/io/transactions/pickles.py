"""XBlock's pickled `MultiDiGraph`, read so that the file can run no code.

Every name that such a pickle holds is answered with an inert stand-in, and any other is refused.
So networkx is never imported, and its version does not matter.

In `MulDiGraph.pkl`, an account with `isp` = 1 is phishing, and one with 0 is unlabelled. This is
tested on graphs that networkx 2.1, 2.5 and 3 wrote, but not on XBlock's own file.
"""

import gc
import pickle
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.transactions.labels import plain_ids
from cgl.io.transactions.network import PHISHING

ENDINGS = (".pkl", ".pickle", ".gpickle")
_GRAPH = ("networkx.classes.multidigraph", "MultiDiGraph")
_VIEWS = {
    "networkx.classes.coreviews": ("AtlasView", "AdjacencyView", "MultiAdjacencyView"),
    "networkx.classes.reportviews": (
        *("NodeView", "OutMultiEdgeView", "InMultiEdgeView"),
        *("DiMultiDegreeView", "InMultiDegreeView", "OutMultiDegreeView"),
    ),
}
_SCALAR_TYPES = {f"{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8)} | {"b1"}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: Any) -> None:
        super().__init__(file, encoding="latin1")

        class Inert:  # made anew for each file, since a pickle can set attributes on a class
            state: Any = None

            def __init__(self, *arguments: Any) -> None:
                self.arguments = arguments

            def __setstate__(self, state: Any) -> None:
                self.state = state

        def scalar(kind: Inert, content: bytes | str) -> Any:
            code, content = kind.arguments[0], _bytes(content)
            if code not in _SCALAR_TYPES and not (code[0] == "U" and code[1:].isdigit()):
                raise pickle.UnpicklingError(f"it holds a NumPy value of the type {code!r}")
            return np.frombuffer(content, kind.state[1] + code).item()

        self.graph = type("Graph", (Inert,), {})
        self._known: dict[tuple[str, str], Callable[..., Any]] = {
            _GRAPH: self.graph,
            **{(module, name): Inert for module, names in _VIEWS.items() for name in names},
            # networkx 2.0 to 2.2 stored its factories; the rest is how old protocols make objects.
            **{(m, n): Inert for m in ("builtins", "__builtin__") for n in ("dict", "object")},
            **{(m, "_reconstructor"): lambda kind, *_: kind() for m in ("copyreg", "copy_reg")},
            # Attributes that came from a DataFrame are NumPy's numbers.
            ("numpy", "dtype"): Inert,
            ("numpy.core.multiarray", "scalar"): scalar,
            ("numpy._core.multiarray", "scalar"): scalar,
            ("_codecs", "encode"): lambda text, _: _bytes(text),
        }

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._known:
            raise pickle.UnpicklingError(
                f"it names {module}.{name}, which is no part of a MultiDiGraph; nothing was run"
            )
        return self._known[module, name]


def _bytes(content: bytes | str) -> bytes:
    return content.encode("latin1") if isinstance(content, str) else content


def read_graph(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Its transactions, and the label of each phishing account. `isp` = 0 is no label."""
    limits.check_bytes(str(path), path.stat().st_size, limits.MOST_PICKLE_BYTES)
    collecting = gc.isenabled()
    gc.disable()  # or it would walk tens of millions of dictionaries, again and again
    try:
        with path.open("rb") as file:
            unpickler = _Unpickler(file)
            graph = unpickler.load()
        if type(graph) is not unpickler.graph:
            raise pickle.UnpicklingError(f"it holds a {type(graph).__name__}")
        state: Any = vars(graph)["state"]
        nodes, successors = state["_node"], state.get("_succ") or state["_adj"]
        del unpickler  # which lists every object, as the rest of the state leads to every edge
        state.clear()
        return _tables(path, nodes, successors)
    except (InputError, OSError):
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = error if isinstance(error, pickle.UnpicklingError) else repr(error)
        raise InputError(f"{path}: is not a whole networkx MultiDiGraph: {cause}") from None
    finally:
        if collecting:
            gc.enable()


def _tables(
    path: Path, nodes: dict[Any, dict[str, Any]], successors: dict[Any, Any]
) -> tuple[pd.DataFrame, pd.Series]:
    phishing = []
    for node, attributes in nodes.items():
        if (isp := attributes.get("isp", 0)) not in (0, 1, "0", "1"):
            raise InputError(f"{path}, node {node}: isp is {isp!r}; expected 1 or 0")
        if int(isp):
            phishing.append(node)
    bundles = [edges for targets in successors.values() for edges in targets.values()]
    counts = np.fromiter(map(len, bundles), np.int64, len(bundles))
    limits.check_rows(str(path), int(counts.sum()))
    pair = np.repeat(np.arange(len(bundles)), counts)
    senders, receivers = list(successors), list(chain.from_iterable(successors.values()))
    sender = np.repeat(np.arange(len(senders)), list(map(len, successors.values())))[pair]
    given = {
        name: [edge.get(name) for edges in bundles for edge in edges.values()]
        for name in ("timestamp", "amount")
    }
    for each in (bundles, successors, nodes):  # so that the columns can have the graph's memory
        each.clear()
    table = {}
    for column, name in (("timestamp", "timestamp"), ("value", "amount")):
        numbers = pd.to_numeric(pd.Series(given[name], dtype=object), errors="coerce").astype(float)
        if (bad := ~numbers.between(0, 1e300)).any():
            held, at = given[name][bad.argmax()], bad.argmax()
            problem = "is missing" if held is None else f"is {held!r}"
            raise InputError(
                f"{path}, edge from {senders[sender[at]]} to {receivers[pair[at]]}: {name} "
                f"{problem}; expected a number of 0 or more"
            )
        table[column] = numbers
        del given[name]
    for column, ends, rows in (("from", senders, sender), ("to", receivers, pair)):
        table[column] = pd.array(list(map(str, ends)), "str").take(rows)
    labels = pd.Series(PHISHING, plain_ids(pd.Series(phishing, dtype=object)).unique())
    return pd.DataFrame(table, copy=False), labels
