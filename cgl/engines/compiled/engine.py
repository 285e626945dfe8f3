"""Hands weights and samples to the compiled loops."""

from functools import partial
from typing import Any

import numpy as np

from cgl.api.engine import Hooks, Watcher, needs_autograd, recorded_epochs
from cgl.api.terms import Lesson, Pull, Quantity, SoftTargets, State
from cgl.data.graphs import Graphs
from cgl.engines.compiled import gat, gatv2, gcn, gin, loops, sage
from cgl.engines.compiled.batch import WHOLE, Batch, Work, aligned, prepare, read_only, room_for
from cgl.engines.compiled.cache import compiled
from cgl.engines.compiled.layout import Layout, padded
from cgl.engines.compiled.simd import NARROWEST
from cgl.errors import DivergedError
from cgl.settings import Settings

_KERNELS = {"gcn": gcn, "gat": gat, "gatv2": gatv2, "gin": gin, "sage": sage}
# Upper bounds on the matrices that one pass takes from the scratch memory.
_PER_NODE, _PER_GRAPH, _PER_EDGE, _PER_WEIGHT = 24, 16, 8, 6
_PIECE = 2**15  # floats in one matrix; the few that a pass needs at once then fit a 1 MB cache
_ROUNDING = 1e-6  # a softmax in single precision sums to 1 within this, and counts as exactly 1


class CompiledModel:
    """What all stages of a trial share: the layout of the weights, and the scratch memory."""

    def __init__(self, settings: Settings, state: State, classes: int) -> None:
        self.layout = Layout(state, settings.model.width)
        self.classes = classes
        self._arrange = _KERNELS[settings.model.gnn].arrange
        self._heads = settings.model.heads if settings.model.gnn in ("gat", "gatv2") else 1
        self._row = max(self._heads * padded(settings.model.width), padded(classes))
        self._memory = aligned(0)
        # Dropout draws a key for each piece and numbers the units in it, so neither the size of
        # a piece nor that numbering may depend on the width of the CPU's vectors.
        self.mask_width = padded(settings.model.width, NARROWEST)
        row = max(self._heads * self.mask_width, padded(classes, NARROWEST))
        # BatchNorm ties the graphs of a batch together.
        self.piece = WHOLE if settings.model.gnn == "gin" else _PIECE // row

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
        self._layout, self._gnn, self.batch_size = (
            model.layout,
            settings.model.gnn,
            settings.training.batch_size,
        )
        self._samples = prepare(graphs, self._gnn)
        self.losses: dict[int, float] = {}

    def __len__(self) -> int:
        return len(self._graphs)

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        watch: Watcher | None = None,
        hooks: Hooks | None = None,
    ) -> State:
        if needs_autograd(lesson, hooks):
            raise ValueError("this lesson needs autograd, which the compiled engine lacks")
        settings, layout, size = self._settings, self._layout, self._settings.training.batch_size
        pull = lesson.pull or Pull({}, {})
        # Running statistics share the flat vector with the parameters, but Adam must not move them.
        pulled = [name for name in layout.parameters if name in pull.stiffness]
        stiffness, anchor = ({n: each[n] for n in pulled} for each in (pull.stiffness, pull.anchor))
        decay = dict.fromkeys(layout.parameters, np.asarray(settings.training.weight_decay))
        free = {name: np.logical_not(lesson.frozen.get(name, False)) for name in layout.parameters}
        vectors = loops.Vectors(*map(layout.pack, (state, {}, stiffness, anchor, {}, {})))
        arrays = [vectors.stiffness[:0]] * 3
        if settings.training.clip_norm or settings.training.weight_decay or lesson.frozen:
            arrays = [vectors.stiffness, layout.pack(decay), layout.pack(free)]
            vectors = vectors._replace(stiffness=layout.pack({}))
        options = (
            vectors,
            loops.Adjustments(settings.training.clip_norm, *arrays),
            settings.training.lr,
        )
        run = partial(
            compiled(loops.train, self._gnn),
            self._model.views(vectors.theta),
            self._model.views(vectors.gradient),
            *self._context(self._samples, size, seed),
        )
        targets, orders = self._targets(lesson), read_only(orders)
        batches, stride = len(range(0, orders.shape[1], size)), 1 if watch else len(orders)
        recorded, sums = recorded_epochs(len(orders)), np.full(len(orders), -1.0)
        sums[np.subtract(recorded, 1)] = 0
        for first in range(0, len(orders), stride):
            some, own = orders[first : first + stride], sums[first : first + stride]
            if (done := run(some, size, targets, *options, first * batches, own)) < len(some):
                raise DivergedError(f"the loss stopped being finite in epoch {first + done + 1}")
            if watch and watch(layout.unpack(vectors.theta)):
                break
        self.losses = {n: float(sums[n - 1]) / batches for n in recorded if n <= first + stride}
        return layout.unpack(vectors.theta)

    def logits(self, state: State) -> np.ndarray:
        out = np.empty((len(self._graphs), self._model.classes), np.float32)
        size = self._settings.training.batch_size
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
            self._targets(Lesson()),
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
        dropout = self._settings.model.dropout if training else 0.0
        memory, used = self._model.memory(room), np.zeros(1, np.int64)
        sizes = self._model.piece, self._model.mask_width
        return samples, room, Work(memory, used, random, dropout, training, *sizes)

    def _targets(self, lesson: Lesson) -> loops.Targets:
        none = np.empty((0, self._model.classes))
        soft = lesson.soft_targets or SoftTargets(none, 1.0, 0.0)
        if soft.probabilities.shape[1] != self._model.classes:
            raise ValueError(f"the soft targets need {self._model.classes} columns")
        rows = soft.probabilities.astype(np.float64)
        mass = np.sum(rows, axis=1)
        mass = np.where(np.abs(mass - 1) < _ROUNDING, 1.0, mass)
        y = read_only(self._graphs.y.astype(np.int64))
        weight = read_only(self._graphs.weight.astype(np.float32))
        squares = lesson.logit_targets.as_squares() if lesson.logit_targets else (none, none)
        scale, wanted = map(read_only, squares)
        strengths = float(soft.temperature), float(soft.strength)
        return loops.Targets(y, weight, read_only(rows), read_only(mass), *strengths, scale, wanted)
