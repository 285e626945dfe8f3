"""XBlock's pickled `MultiDiGraph`, read so that the file can run no code.

Every name that such a pickle holds is answered with an inert stand-in, and any other is refused.
So networkx is never imported, and its version does not matter.
"""

import gc
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgl.data import limits
from cgl.data.labels import plain_ids
from cgl.data.network import PHISHING
from cgl.errors import InputError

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
    collecting = gc.isenabled()
    gc.disable()  # or it would walk tens of millions of dictionaries, again and again
    try:
        with path.open("rb") as file:
            unpickler = _Unpickler(file)
            graph = unpickler.load()
        if type(graph) is not unpickler.graph:
            raise pickle.UnpicklingError(f"it holds a {type(graph).__name__}")
        state: Any = vars(graph)["state"]
        return _tables(path, state["_node"], state.get("_succ") or state["_adj"])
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
    pairs = [(u, v, edges) for u, targets in successors.items() for v, edges in targets.items()]
    counts = np.fromiter((len(edges) for *_, edges in pairs), np.int64, len(pairs))
    limits.check_rows(str(path), int(counts.sum()))
    pair = np.repeat(np.arange(len(pairs)), counts)
    table = {}
    for column, name in (("timestamp", "timestamp"), ("value", "amount")):
        given = [edge.get(name) for *_, edges in pairs for edge in edges.values()]
        numbers = pd.to_numeric(pd.Series(given, dtype=object), errors="coerce").astype(float)
        if (bad := ~numbers.between(0, 1e300)).any():
            (u, v, _), held = pairs[pair[bad.argmax()]], given[bad.argmax()]
            problem = "is missing" if held is None else f"is {held!r}"
            raise InputError(
                f"{path}, edge from {u} to {v}: {name} {problem}; expected a number of 0 or more"
            )
        table[column] = numbers
    for end, column in enumerate(("from", "to")):
        table[column] = pd.array([str(each[end]) for each in pairs], "str").take(pair)
    labels = pd.Series(PHISHING, plain_ids(pd.Series(phishing, dtype=object)).unique())
    return pd.DataFrame(table, copy=False), labels
