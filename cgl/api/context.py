"""What a strategy may know as a stage begins. Nothing in it comes from a later stage."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from cgl.api.backend import current_backend
from cgl.api.samples import Samples, Subgraph, samples_of
from cgl.api.terms import State
from cgl.common.arrays import Features, stacked
from cgl.common.randomness import stream
from cgl.graphs.node_graph import Step
from cgl.graphs.sample_set import PackedGraphs

T = TypeVar("T")


@dataclass(eq=False)
class StageContext:
    """A strategy finds it as `self.stage_context`."""

    stage: int  # its number, from 1
    classes: int  # how many there are
    state: State  # the weights that the stage starts from
    offered: Samples  # the training samples that `centres` asks for
    step: Step | None  # where samples are nodes: the graph of this stage
    previous: Step | None  # the graph of the stage before
    balanced: bool  # whether the benchmark weights its classes equally
    _seed: int
    #: In the task scenario: the stage that brought each class, or 0 if it is yet to come.
    tasks: np.ndarray | None = None
    _reused: Callable[..., Any] = operator.call

    def random(self, purpose: str) -> np.random.Generator:
        """A generator for this seed, stage and purpose. Draws from it shift no other."""
        return stream(self._seed, purpose, self.stage)

    def nodes(self, rows: np.ndarray, step: Step | None = None) -> Samples:
        """Any nodes of this stage's graph, or of an earlier `step`, as samples.

        Those that are no training nodes have the label −1, and so can be scored but not selected.
        """
        distinct, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
        return samples_of(self.offered._sets[0].any_nodes(step or self.step, distinct))[places]

    def make_samples(
        self,
        content: Features | Sequence[Subgraph],
        labels: np.ndarray,
        ids: np.ndarray | None = None,
    ) -> Samples:
        """Samples of the strategy's own making, such as condensed nodes or thinned subgraphs.

        Args:
            content: A `Subgraph` for each sample, or a [samples, features] matrix for samples
                that have no edges. Where samples are nodes, edges have no direction. Where
                the benchmark's edges have features, those of these edges are zeros.
            labels: The class of each sample.
            ids: The real sample that each one stands for, if there is one, for the leak audit.
        """
        labels, width = np.asarray(labels), self.offered[:0].propagated(0).shape[1]
        if not len(labels):
            return self.offered[:0]
        graphs = packed(content, width)
        ids = np.full(len(labels), "") if ids is None else np.asarray(ids, str)
        if not labels.shape == ids.shape == graphs.centre.shape:
            raise ValueError(f"{len(graphs.centre)} samples need as many labels, and as many ids")
        return samples_of(self.offered._sets[0].made(graphs, labels, ids))

    def reused(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(*arguments)`, which a sweep's worker computes once for equal arguments.

        The function lies at the top level of its module, reads nothing but its arguments, and
        changes none but NumPy generators, from which it draws all its random numbers. Arguments can
        be numbers, text, arrays, graphs, `VisibleFields`, and tuples, lists, dictionaries and
        dataclasses of these. With any other, it is computed each time, and so it is if it runs the
        model or draws from torch's own generator. The table of costs counts the full time in every
        trial.
        """
        return self._reused(function, *arguments)

    def new_model(self, **changes: Any) -> Any:
        """A fresh torch model of the trial's GNN, with other values of fields such as `width`."""
        return current_backend().new_model(changes)


def packed(content: Features | Sequence[Subgraph], width: int) -> PackedGraphs:
    """The compiled kernels trust these arrays, so everything is checked here."""
    if isinstance(content, np.ndarray) or sparse.issparse(content):
        x: Any = sparse.csr_array(content) if sparse.issparse(content) else content
        node_ptr, edges = np.arange(x.shape[0] + 1), np.empty((2, 0), np.int64)
        edge_ptr, centres = 0 * node_ptr, node_ptr[:-1]
    else:
        node_ptr = np.cumsum([0, *(each.x.shape[0] for each in content)])
        lists = [_edges(each, number) + node_ptr[number] for number, each in enumerate(content)]
        edges, edge_ptr = np.hstack(lists), np.cumsum([0, *(each.shape[1] for each in lists)])
        x = stacked([each.x for each in content])
        centres = node_ptr[:-1] + [each.centre for each in content]
    if x.shape[1:] != (width,):
        raise ValueError(f"the made samples have the shape {x.shape}, and need {width} features")
    return PackedGraphs(x.astype(np.float32, copy=True), edges, node_ptr, edge_ptr, centres)


def _edges(subgraph: Subgraph, number: int) -> np.ndarray:
    edges = np.asarray(subgraph.edges, np.int64)
    if edges.size and (edges.ndim != 2 or len(edges) != 2):
        raise ValueError(f"the edges of subgraph {number} have the shape {edges.shape}, not [2, E]")
    named, size = np.append(edges, subgraph.centre), subgraph.x.shape[0]
    if named.min() < 0 or named.max() >= size:
        raise ValueError(f"subgraph {number} names a node that is not among its {size}")
    return np.unique(edges.reshape(2, -1), axis=1)
