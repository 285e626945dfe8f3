"""Hands weights and samples to the compiled loops."""

from typing import Any

import numpy as np

from cgl.engines.compiled import gat, gatv2, gcn, gin, loops
from cgl.engines.compiled.batch import WHOLE, Batch, Work, aligned, prepare, read_only, room_for
from cgl.engines.compiled.cache import compiled
from cgl.engines.compiled.layout import Layout, padded
from cgl.errors import DivergedError
from cgl.graphs import Graphs
from cgl.lesson import Lesson, Quantity, SoftTargets, State
from cgl.settings import Settings

_KERNELS = {"gcn": gcn, "gat": gat, "gatv2": gatv2, "gin": gin}
# Upper bounds on the matrices that one pass takes from the scratch memory.
_PER_NODE, _PER_GRAPH, _PER_EDGE, _PER_WEIGHT = 24, 16, 8, 6
_PIECE = 2**15  # floats in one matrix; the few that a pass needs at once then fit a 1 MB cache


class CompiledModel:
    """What all stages of a trial share: the layout of the weights, and the scratch memory."""

    def __init__(self, settings: Settings, state: State, classes: int) -> None:
        self.layout = Layout(state, settings.width)
        self.classes = classes
        self._arrange = _KERNELS[settings.gnn].arrange
        self._heads = settings.heads if settings.gnn in ("gat", "gatv2") else 1
        self._row = max(self._heads * padded(settings.width), padded(classes))
        self._memory = aligned(0)
        # BatchNorm ties the graphs of a batch together.
        self.piece = WHOLE if settings.gnn == "gin" else _PIECE // self._row

    def views(self, flat: np.ndarray) -> Any:
        """The model's named matrices within a flat vector."""
        return self.layout.views(flat, self._arrange)

    def memory(self, room: Batch) -> np.ndarray:
        """Enough scratch memory for any batch that fits `room`."""
        rows = _PER_NODE * len(room.x) + _PER_GRAPH * len(room.node_ptr)
        edges = _PER_EDGE * len(room.source) * padded(self._heads)
        size = rows * self._row + edges + _PER_WEIGHT * self.layout.size
        if len(self._memory) < size:
            self._memory = aligned(size)
        return self._memory


class CompiledEngine:
    """Runs whole epochs inside compiled code."""

    def __init__(self, model: CompiledModel, settings: Settings, graphs: Graphs) -> None:
        self._model, self._settings, self._graphs = model, settings, graphs
        self._layout, self._gnn = model.layout, settings.gnn
        self._samples = prepare(graphs, self._gnn == "gcn", self._gnn in ("gcn", "gin"))

    def __len__(self) -> int:
        return len(self._graphs)

    def subset(self, chosen: np.ndarray) -> "CompiledEngine":
        return CompiledEngine(self._model, self._settings, self._graphs[np.sort(chosen)])

    def train(self, state: State, lesson: Lesson, orders: np.ndarray, seed: int) -> State:
        if lesson.gradient_l1 or lesson.guard or lesson.penalty:
            raise ValueError("the compiled engine has no autograd and no guard")
        pull = (lesson.pull.stiffness, lesson.pull.anchor) if lesson.pull else ({}, {})
        vectors = loops.Vectors(*map(self._layout.pack, (state, {}, *pull, {}, {})))
        size = self._settings.batch_size
        epochs = compiled(loops.train, self._gnn)(
            self._model.views(vectors.theta),
            self._model.views(vectors.gradient),
            *self._context(self._samples, size, seed),
            read_only(orders),
            size,
            self._targets(lesson.soft_targets),
            vectors,
            self._settings.lr,
        )
        if epochs < len(orders):
            raise DivergedError(f"the loss stopped being finite in epoch {epochs + 1}")
        return self._layout.unpack(vectors.theta)

    def logits(self, state: State) -> np.ndarray:
        out = np.empty((len(self._graphs), self._model.classes), np.float32)
        size = self._settings.batch_size
        compiled(loops.predict, self._gnn)(
            self._model.views(self._layout.pack(state)),
            *self._context(self._samples, size),
            read_only(np.arange(len(out))),
            size,
            out,
        )
        return out

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        samples = self._samples
        if of == "topology" and self._gnn == "gcn":
            samples = samples._replace(x=read_only(self._graphs.x))
        gradient = self._layout.pack({})
        squares = np.zeros(gradient.shape)
        compiled(loops.importance, self._gnn)(
            self._model.views(self._layout.pack(state)),
            self._model.views(gradient),
            *self._context(samples, size),
            read_only(order),
            size,
            self._targets(None),
            of == "topology",
            of == "output",
            gradient,
            squares,
        )
        squares /= len(range(0, len(order), size))
        return {name: self._layout.entry(squares, name) for name in self._layout.parameters}

    def _context(
        self, samples: Batch, size: int, seed: int | None = None
    ) -> tuple[Batch, Batch, Work]:
        """The arguments that all loops take. A seed for dropout means training mode."""
        room, training = room_for(samples, size), seed is not None
        random = np.array([seed or 0], np.uint64)
        dropout = self._settings.dropout if training else 0.0
        memory, used = self._model.memory(room), np.zeros(1, np.int64)
        return samples, room, Work(memory, used, random, dropout, training, self._model.piece)

    def _targets(self, soft: SoftTargets | None) -> loops.Targets:
        soft = soft or SoftTargets(np.empty((0, self._model.classes)), 1.0, 0.0)
        if soft.probabilities.shape[1] != self._model.classes:
            raise ValueError(f"the soft targets need {self._model.classes} columns")
        arrays = self._graphs.y, self._graphs.weight, soft.probabilities.astype(np.float64)
        y, weight, probabilities = map(read_only, arrays)
        return loops.Targets(
            y, weight, probabilities, float(soft.temperature), float(soft.strength)
        )
