"""The `compiled` engine on subgraphs. A step is too short for Python, so a kernel runs each epoch.

In a star, most nodes have no edge coming in but their self-loop. A batch holds those last: the
processor can then predict every loop over a node's edges, and attention leaves them out.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from cgl.common.arrays import pointers
from cgl.engines.compiled import row_kernels
from cgl.engines.compiled.calls import Buffer, Calls, Indices, Kernel, Matrix, Pointers, run
from cgl.engines.compiled.edge_kernels import Entries, span
from cgl.engines.compiled.engine import CompiledEngine, Pass
from cgl.engines.compiled.inputs import Inputs, Links, SparsePiece, aggregated
from cgl.engines.compiled.layout import Layout
from cgl.engines.compiled.program import Program, Rows, Weights
from cgl.engines.compiled.simd import LANES, NARROWEST, inlined, padded, zeros
from cgl.engines.hops import Hop
from cgl.engines.interface import Engine
from cgl.gnns import GNN
from cgl.tasks.base import EngineInputs
from cgl.tasks.graph.compiled_readout import read_out
from cgl.tasks.graph.samples import Graphs

_PIECE = 2**15  # floats in one matrix; the few that a pass needs at once then fit the core's cache
_SPARSE = 0.2  # with a larger share of features that are not 0, a dense product is quicker


class SortedGraphs:
    """All the subgraphs, each with its nodes in two runs: those with edges coming in, and the rest.

    A graph's own self-loop is counted in the added one.
    """

    def __init__(self, graphs: Graphs, gnn: GNN, edge_width: int) -> None:
        count, is_loop = len(graphs.x), graphs.edges[0] == graphs.edges[1]
        source, target = np.hstack([np.tile(np.arange(count), (2, 1)), graphs.edges[:, ~is_loop]])
        degree, counts = np.bincount(target), np.ones(len(source))
        counts[:count] = np.bincount(graphs.edges[0, is_loop], minlength=count)
        kind = 2 * np.repeat(np.arange(len(graphs)), np.diff(graphs.node_ptr)) + (degree == 1)
        nodes, place = np.argsort(kind, kind="stable"), np.empty(count, np.int32)
        place[nodes] = np.arange(count)
        edges, bounds = np.argsort(place[target], kind="stable"), np.array([0, count])
        source, target = source[edges], target[edges]
        normalised, own = (degree[source] * degree[target]) ** -0.5, np.arange(count)
        ptr = pointers(place[target], count)
        hop = Hop(ptr, place[source], own, bounds, bounds, normalised, counts[edges])
        values = counts[edges].astype(np.float32) if edge_width else hop.weights(gnn)
        self.entries = Entries(ptr, hop.source, values[:, None])
        self.runs = pointers(kind, 2 * len(graphs))
        self.x = np.ascontiguousarray(graphs.x[nodes], np.float32)
        self.edge_x: ndarray | None = None  # a row for each entry
        if edge_width:
            given, loops = graphs.edge_features(edge_width), zeros(count, edge_width)
            if not gnn.has_attention:  # which passes over a graph's own self-loops
                loops[graphs.edges[0, is_loop]] = given[is_loop]
                self.x = np.pad(self.x, [(0, 0), (0, -self.x.shape[1] % LANES)])
            self.edge_x = np.vstack([loops, given[~is_loop]], dtype=np.float32)[edges]

    @cached_property
    def compact_x(self) -> ndarray | Entries:
        """The features, without their zeros if most are 0, as those of atoms are."""
        return _compact(self.x)

    @cached_property
    def aggregated(self) -> ndarray | Entries:
        """The first layer's sum of the features, in the same form."""
        return _compact(aggregated(self.entries, self.x))


def _compact(x: ndarray) -> ndarray | Entries:
    return Entries.of(csr_array(x)) if np.count_nonzero(x) < _SPARSE * x.size else x


class _Piece(NamedTuple):
    """Room for a part of a batch, which `_gather` fills."""

    entries: Entries
    pooling: Entries
    nodes: Indices  # the row of each among those of all subgraphs
    samples: Indices
    shares: Matrix
    node_bounds: Pointers  # each of these is [0, count]
    edge_bounds: Pointers
    attending: Pointers
    graph_bounds: Pointers


class GraphInputs(Inputs):
    """Whichever subgraphs lie in a piece when the program runs."""

    same_edges = True

    def __init__(self, program: Program, graphs: SortedGraphs, piece: _Piece) -> None:
        self._program, self._graphs, self._piece = program, graphs, piece
        links = Links(piece.entries, None, piece.node_bounds, piece.edge_bounds, piece.attending)
        if graphs.edge_x is not None:
            room = zeros(len(piece.entries.source), graphs.edge_x.shape[1])
            edge_x, nodes = (
                Rows(room, piece.edge_bounds, constant=True),
                Buffer(piece.nodes, piece.node_bounds),
            )
            program.call(_pick_edges, graphs.entries.ptr, graphs.edge_x, nodes, edge_x)
            links = links._replace(edge_x=edge_x)
        self.hops = [links] * program.weights.layout.model.depth
        self._pooling = links._replace(entries=piece.pooling, bounds=piece.graph_bounds)
        self.samples, self.shares = piece.samples, piece.shares

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._piece.nodes), self._graphs.x.shape[1]

    def features(self) -> Rows:
        return self._features

    def features_to_multiply(self) -> Rows | SparsePiece:
        x = self._graphs.compact_x
        return self._picked_entries(x) if isinstance(x, Entries) else self._features

    def own_features(self, bounds: ndarray) -> Rows:
        return Rows(self._features.data, bounds, constant=True)

    def aggregated_features(self) -> Rows | SparsePiece:
        x = self._graphs.aggregated
        return self._picked_entries(x) if isinstance(x, Entries) else self._picked(x)

    def read_out(self, program: Program, layers: list[Rows]) -> Rows:
        return read_out(program, self._pooling, layers)

    @cached_property
    def _features(self) -> Rows:
        return self._picked(self._graphs.x)

    def _picked(self, x: ndarray) -> Rows:
        rows = Rows(zeros(*self.shape), self._piece.node_bounds, constant=True)
        self._program.call(row_kernels.pick, x, self._piece.nodes, rows)
        return rows

    def _picked_entries(self, x: Entries) -> SparsePiece:
        nodes, bounds = self._piece.nodes, self._piece.node_bounds
        room = _room_for(len(nodes), len(nodes) * np.diff(x.ptr).max())
        self._program.call(_pick_entries, x, Buffer(nodes, bounds), room)
        return SparsePiece(room, self.shape, bounds)


class CompiledGraphEngine(CompiledEngine):
    """Shuffled batches of small graphs, worked through in pieces that stay in the cache."""

    def __init__(
        self, layout: Layout, inputs: EngineInputs, in_torch: Callable[[], Engine]
    ) -> None:
        graphs = Graphs.joined(inputs.sets)
        super().__init__(layout, inputs.settings, [graphs], inputs.class_tasks, in_torch)
        self.batch_size = inputs.settings.training.batch_size
        self._graphs = SortedGraphs(graphs, layout.model.gnn, inputs.edge_width)

    def _epochs(
        self, weights: Weights, record: Pass, after: Calls, orders: ndarray, size: int
    ) -> Iterator[None]:
        graphs, program = self._graphs, Program(weights, repeats=True, in_pieces=True)
        piece = self._room(orders, size, self._most_nodes(weights))
        record(program, GraphInputs(program, graphs, piece))
        order, epoch = np.empty(orders.shape[1], np.int32), Calls()
        batches = order, size, self._most_nodes(weights), not self._layout.model.joins_layers
        tables = program.before.table, program.calls.table, after.table
        epoch.add(_run_batches, graphs.entries, graphs.runs, piece, *batches, *tables)
        for each in orders:
            order[:] = each
            epoch.run()
            yield

    def _most_nodes(self, weights: Weights) -> int:
        """In a piece of several subgraphs.

        Dropout draws a key for each piece, so this may not depend on the CPU's vectors.
        """
        model = self._layout.model
        is_importance = weights.gradient is not None and weights.random is None
        if is_importance or model.gnn.normalises:  # a norm ties the graphs of a batch together
            return 2**62
        first = model.shapes[0]
        return _PIECE // (first.heads * padded(first.width, NARROWEST))

    def _room(self, orders: ndarray, size: int, most_nodes: int) -> _Piece:
        """For any piece of the batches in these orders."""
        firsts, starts = self._graphs.runs[::2], np.arange(0, orders.shape[1], size)
        sizes = np.diff(firsts), np.diff(self._graphs.entries.ptr[firsts])
        nodes, edges = (np.add.reduceat(each[orders], starts, axis=1).max() for each in sizes)
        nodes, graphs = min(nodes, max(most_nodes, sizes[0].max())), min(size, orders.shape[1])
        places = np.zeros(nodes, np.int32), np.zeros(graphs, np.int32), zeros(graphs, 1)
        bounds = np.zeros((4, 2), np.int64)
        return _Piece(_room_for(nodes, edges), _room_for(graphs, nodes), *places, *bounds)


def _room_for(rows: int, entries: int) -> Entries:
    return Entries(np.zeros(rows + 1, np.int64), np.zeros(entries, np.int32), zeros(entries, 1))


@Kernel
def _run_batches(
    graphs: Entries,
    runs: Pointers,
    piece: _Piece,
    order: Indices,
    size: int,
    most_nodes: int,
    mean: bool,
    before: Pointers,
    calls: Pointers,
    after: Pointers,
) -> None:
    """For each batch, run `before`, then `calls` on each of its pieces, and then `after`."""
    for start in range(0, len(order), size):
        done, stop = start, min(start + size, len(order))
        run(before)
        while done < stop:
            count = _choose(graphs.ptr, runs, order[done:stop], most_nodes, piece)
            for k in range(count):
                piece.samples[k], piece.shares[k, 0] = order[done + k], 1 / (stop - start)
            _gather(graphs, runs, mean, piece)
            run(calls)
            done += count
        run(after)


@Kernel
def _pick_edges(ptr: Pointers, edge_x: Matrix, nodes: Indices, out: Matrix) -> None:
    """The features of the edges into these nodes, in order."""
    row = 0
    for node in nodes:
        for e in range(ptr[node], ptr[node + 1]):
            for c in range(out.shape[1]):
                out[row, c] = edge_x[e, c]
            row += 1


@Kernel
def _pick_entries(x: Entries, nodes: Indices, out: Entries) -> None:
    """The rows of these nodes, in order."""
    count = np.uint64(0)
    for i in range(len(nodes)):
        for e in span(x.ptr, nodes[i]):
            out.source[count], out.values[count, 0] = x.source[e], x.values[e, 0]
            count += np.uint64(1)
        out.ptr[i + 1] = count


@inlined
def _choose(ptr: ndarray, runs: ndarray, left: ndarray, most_nodes: int, piece: _Piece) -> int:
    """Count the first subgraph, and the next as long as they fit, and set the piece's bounds."""
    count = nodes = edges = attending = 0
    for graph in left:
        first, middle, stop = runs[2 * graph], runs[2 * graph + 1], runs[2 * graph + 2]
        if count and nodes + stop - first > most_nodes:
            break
        count, nodes = count + 1, nodes + stop - first
        edges, attending = edges + ptr[stop] - ptr[first], attending + middle - first
    piece.graph_bounds[1], piece.node_bounds[1] = count, nodes
    piece.edge_bounds[1], piece.attending[1] = edges, attending
    return count


@inlined
def _gather(graphs: Entries, runs: ndarray, mean: bool, piece: _Piece) -> None:
    """Copy the piece's samples into it: the first run of each to the front, the second behind."""
    (ptr, source, values), pooling = piece.entries, piece.pooling
    front, back, edge, member = 0, piece.attending[1], 0, 0
    to_loop = piece.edge_bounds[1] - piece.node_bounds[1]  # from a node at the back to its one edge
    for k in range(piece.graph_bounds[1]):
        graph = piece.samples[k]
        first, middle, stop = runs[2 * graph], runs[2 * graph + 1], runs[2 * graph + 2]
        share, low = 1 / (stop - first) if mean else 1.0, graphs.ptr[first]
        for e in range(low, graphs.ptr[middle]):
            other = graphs.source[e]
            source[edge + e - low] = other + (front - first if other < middle else back - middle)
            values[edge + e - low, 0] = graphs.values[e, 0]
        for i in range(first, middle):
            ptr[front], piece.nodes[front] = edge + graphs.ptr[i] - low, i
            pooling.source[member], pooling.values[member, 0] = front, share
            front, member = front + 1, member + 1
        for i in range(middle, stop):
            ptr[back], piece.nodes[back] = back + to_loop, i
            source[back + to_loop], values[back + to_loop, 0] = (
                back,
                graphs.values[graphs.ptr[i], 0],
            )
            pooling.source[member], pooling.values[member, 0] = back, share
            back, member = back + 1, member + 1
        edge, pooling.ptr[k + 1] = edge + graphs.ptr[middle] - low, member
    ptr[back] = piece.edge_bounds[1]
