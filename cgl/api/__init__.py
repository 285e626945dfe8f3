"""The names that strategies are written with. `sweep.plugin` makes them public.

Built-in strategies import nothing else of the product, so whatever they do, a plug-in can do.
Nothing here imports torch, since reports read the strategies' fields and must start quickly.
"""

from pydantic import Field

from cgl.api.batch import Batch
from cgl.api.context import StageContext
from cgl.api.memory import Memory, MemoryFields, MemoryPer, Reservoir
from cgl.api.part import Fields, VisibleFields, strength
from cgl.api.samples import Samples, Subgraph
from cgl.api.strategy import Strategy
from cgl.api.terms import Lesson, LogitTargets, Projection, Pull, Quantity, SoftTargets, State
from cgl.common.arrays import Features
from cgl.common.errors import DivergedError
from cgl.graphs.node_graph import NodeGraph, Step
from cgl.graphs.pairs import Edges, Events, Pairs

__all__ = [
    "Batch",
    "DivergedError",
    "Edges",
    "Events",
    "Features",
    "Field",
    "Fields",
    "Lesson",
    "LogitTargets",
    "Memory",
    "MemoryFields",
    "MemoryPer",
    "NodeGraph",
    "Pairs",
    "Projection",
    "Pull",
    "Quantity",
    "Reservoir",
    "Samples",
    "SoftTargets",
    "StageContext",
    "State",
    "Step",
    "Strategy",
    "Subgraph",
    "VisibleFields",
    "strength",
]
