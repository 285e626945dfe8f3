"""The names that strategies are written with. `sweep.plugin` makes them public.

Built-in strategies import nothing else of the product, so whatever they do, a plug-in can do.
Nothing here imports torch, since reports read the strategies' fields and must start quickly.
"""

from pydantic import Field

from cgl.api.batch import Batch
from cgl.api.memory import MemoryFields, Reservoir
from cgl.api.part import Fields
from cgl.api.samples import Samples, Subgraph
from cgl.api.strategy import Strategy
from cgl.api.terms import Lesson, LogitTargets, Pull, SoftTargets, State
from cgl.data.node_graphs import NodeGraph, Step
from cgl.errors import DivergedError

__all__ = [
    "Batch",
    "DivergedError",
    "Field",
    "Fields",
    "Lesson",
    "LogitTargets",
    "MemoryFields",
    "NodeGraph",
    "Pull",
    "Reservoir",
    "Samples",
    "SoftTargets",
    "State",
    "Step",
    "Strategy",
    "Subgraph",
]
