"""What a plug-in imports. See docs/plugins.md."""

from cgl import strategies
from cgl.api import (
    Batch,
    DivergedError,
    Edges,
    Events,
    Features,
    Field,
    Fields,
    Lesson,
    LogitTargets,
    Memory,
    MemoryFields,
    MemoryPer,
    NodeGraph,
    Pairs,
    Projection,
    Pull,
    Reservoir,
    Samples,
    SoftTargets,
    StageContext,
    State,
    Step,
    Strategy,
    Subgraph,
    VisibleFields,
    strength,
)
from cgl.api.model import Model, PairModel
from cgl.api.reader import Reader
from cgl.benchmarks.base import Benchmark
from cgl.common.errors import InputError, unknown
from cgl.evaluation.scoring import Metric
from cgl.tasks.graph.building import subgraph_dataset
from cgl.tasks.node.building import node_dataset

__all__ = [
    "Batch",
    "Benchmark",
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
    "Metric",
    "Model",
    "NodeGraph",
    "PairModel",
    "Pairs",
    "Projection",
    "Pull",
    "Reader",
    "Reservoir",
    "Samples",
    "SoftTargets",
    "StageContext",
    "State",
    "Step",
    "Strategy",
    "Subgraph",
    "VisibleFields",
    "built_in_strategy",
    "node_dataset",
    "strength",
    "subgraph_dataset",
]


def built_in_strategy(name: str) -> type[Strategy]:
    """The class of a built-in strategy, to derive an ablation or a variant from."""
    if name not in strategies.known():
        raise InputError(unknown("strategy", name, strategies.known()))
    return strategies.known()[name]
