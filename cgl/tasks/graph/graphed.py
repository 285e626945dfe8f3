"""The `graphed` engine: batches padded to a few sizes, so that CUDA can replay whole steps.

Padding nodes form one more graph, whose logits are dropped. Padding edges are loops on the last of
them. Only BatchNorm mixes graphs, and it is told which nodes or graphs are real. On a CPU the same
steps run one operation at a time, which is how the tests check them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import BatchNorm

from cgl.api.batch import Outputs
from cgl.api.terms import Lesson, State
from cgl.common.arrays import spans
from cgl.tasks.graph.batches import GraphEngine, Subgraphs, outputs_on
from cgl.tasks.graph.readout import GraphBatchNorm

_SMALLEST = 256


class GraphedEngine(GraphEngine):
    """Trains on padded batches. Scoring and importances are rare, and take the plain ones."""

    _captures = True

    def train(self, state: State, lesson: Lesson, *more: Any, **named: Any) -> State:
        """A projection is solved on the host, so its steps cannot be recorded."""
        self._captures = lesson.projection is None
        return super().train(state, lesson, *more, **named)

    def _epochs(self, orders: np.ndarray, step: Callable[[Subgraphs], None]) -> Iterator[None]:
        if not self._captures:
            yield from super()._epochs(orders, step)
            return
        size = min(self._settings.training.batch_size, len(self))
        replays: dict[int, _Replay] = {}
        for order in orders:
            rows = [self._row(order[i : i + size], size) for i in range(0, len(order), size)]
            for row in self._tensor(np.concatenate(rows)).split(list(map(len, rows))):
                if len(row) not in replays:
                    replays[len(row)] = _Replay(lambda each: step(self._unpacked(each, size)))
                replays[len(row)](row)
            yield

    def _row(self, chosen: np.ndarray, size: int) -> np.ndarray:
        """All that varies between batches: samples, nodes, owners, edges and their two ends."""
        graphs = self._graphs
        nodes, owner = spans(graphs.node_ptr, chosen)
        edges, edge_owner = spans(graphs.edge_ptr, chosen)
        room = max(_SMALLEST, 2 ** max(len(nodes), len(edges)).bit_length())
        shift = np.searchsorted(owner, np.arange(len(chosen))) - graphs.node_ptr[chosen]
        row = np.full(size + 5 * room, -1)
        row[: len(chosen)] = chosen
        table = row[size:].reshape(5, room)
        table[0], table[1], table[2], table[3:] = 0, size, graphs.edge_ptr[-1], room - 1
        table[:2, : len(nodes)] = nodes, owner
        table[2, : len(edges)] = edges
        table[3:, : len(edges)] = graphs.edges[:, edges] + shift[edge_owner]
        return row

    def _unpacked(self, row: Tensor, size: int) -> Subgraphs:
        samples, table = row[:size], row[size:].view(5, -1)
        x = self._x.index_select(0, table[0]) * (table[1] < size)[:, None]
        features = self._edge_features(table[2])
        return Subgraphs(samples.clamp(min=0), x, table[3:], table[1], features, samples >= 0)

    def _forward(self, model: nn.Module, batch: Subgraphs) -> Outputs:
        if batch.real is None:
            return super()._forward(model, batch)
        size = len(batch.samples)
        norms = [each for each in model.modules() if isinstance(each, BatchNorm)]
        nodes, graphs = batch.owner < size, nn.functional.pad(batch.real, (0, 1))
        for each in norms:
            real = graphs if isinstance(each, GraphBatchNorm) else nodes
            each.forward = partial(_masked_norm, each.module, real[:, None])
        try:
            return Outputs(outputs_on(model, batch, size + 1, None).logits[:size], None)
        finally:
            for each in norms:
                del each.forward

    def _mean(self, values: Tensor, batch: Subgraphs) -> Tensor:
        if batch.real is None:
            return values.mean()
        return (values * batch.real).sum() / batch.real.sum()


def _masked_norm(norm: Any, real: Tensor, x: Tensor) -> Tensor:
    """BatchNorm1d in training, over the real rows. A single row takes the running statistics."""
    count = real.sum()
    live, x = count > 1, x * real
    mean = x.sum(0) / count
    squares = ((x - mean) * real).square().sum(0)
    centre = torch.where(live, mean, norm.running_mean)
    variance = torch.where(live, squares / count, norm.running_var)
    with torch.no_grad():
        rate = norm.momentum * live
        norm.running_mean += rate * (mean - norm.running_mean)
        norm.running_var += rate * (squares / (count - 1).clamp(min=1) - norm.running_var)
        norm.num_batches_tracked += live
    return (x - centre) * real * (variance + norm.eps).rsqrt() * norm.weight + norm.bias


class _Replay:
    """One size of step. The first call is a real step that warms CUDA up, and is then recorded."""

    def __init__(self, step: Callable[[Tensor], None]) -> None:
        self._step = step
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, row: Tensor) -> None:
        if not row.is_cuda:
            self._step(row)
            return
        with torch.cuda.device(row.device):  # streams and captures belong to the current device
            if self._graph:
                self._input.copy_(row)
                self._graph.replay()
            else:
                self._record(row)

    def _record(self, row: Tensor) -> None:
        self._input = row.clone()
        side, main = torch.cuda.Stream(), torch.cuda.current_stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            self._step(self._input)
        main.wait_stream(side)
        self._graph = torch.cuda.CUDAGraph()
        # Ray's own threads may touch CUDA meanwhile. Recording runs nothing.
        with torch.cuda.graph(self._graph, stream=side, capture_error_mode="thread_local"):
            self._step(self._input)
