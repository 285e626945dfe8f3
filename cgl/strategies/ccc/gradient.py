"""The gradient of `EvolveGCN`'s loss in NumPy. On matrices this small, autograd is mostly overhead.

Each function of the forward pass returns its result and a backward function. That function takes
the gradient of the result, adds to the gradients of the parameters, and returns those of the
inputs. `by_x` names the gradient of the loss with respect to x.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy import ndarray
from scipy.sparse import csr_array
from scipy.special import softmax

from cgl.strategies.ccc.evolve import EvolveGCN, EvolvingLayer


def set_gradients(
    model: EvolveGCN, adjacencies: Sequence[csr_array], x: ndarray, y: ndarray
) -> None:
    """As `backward` of the cross-entropy in training, with the same draws for RReLU.

    `x` and `y` have the rows of all snapshots in turn. Each adjacency is symmetric.
    """
    for each in model.parameters():
        each.grad = torch.zeros_like(each)
    projects = isinstance(model.project, torch.nn.Linear)
    if projects:
        projection, by_projection = _arrays(model.project)["weight"]
        inputs = x @ projection.T
    else:
        inputs = x
    layers = [_Layer(each) for each in model.modules() if isinstance(each, EvolvingLayer)]
    starts = np.cumsum([each.shape[0] for each in adjacencies])[:-1]
    embeddings = []
    for adjacency, h in zip(adjacencies, np.split(inputs, starts), strict=True):
        for layer in layers:
            h = layer.forward(adjacency, h, model.activation)
        embeddings.append(h)
    gradients = np.split(_classified(model, np.vstack(embeddings), y), starts)
    for number in reversed(range(len(gradients))):
        for layer in reversed(layers):
            gradients[number] = layer.backward(gradients[number])
    for layer in layers:
        layer.finish()
    if projects:
        by_projection += np.vstack(gradients).T @ x


def _arrays(module: torch.nn.Module) -> dict[str, tuple[ndarray, ndarray]]:
    """Views of each of its own parameters, and of that one's gradient."""
    own = module.named_parameters(recurse=False)
    return {n: (p.detach().numpy(), p.grad.numpy()) for n, p in own if p.grad is not None}


def _classified(model: EvolveGCN, h: ndarray, y: ndarray) -> ndarray:
    """The gradient of the cross-entropy by the embeddings."""
    (head, by_head), (bias, by_bias) = (_arrays(model)[name] for name in ("head", "head_bias"))
    g = softmax(h @ head.T + np.where(model.known.numpy(), bias, np.float32(-np.inf)), axis=1)
    g[np.arange(len(y)), y] -= 1
    g /= len(y)
    by_head += g.T @ h
    by_bias += g.sum(axis=0)
    return g @ head


class _Layer:
    """One layer's forward pass through the snapshots, and its backward pass from the last one."""

    def __init__(self, layer: EvolvingLayer) -> None:
        self._kind, self._own = layer.kind, _arrays(layer)
        self._weight = self._own["first"][0]
        self._by_weight = np.zeros_like(self._weight)  # from the later snapshots
        self._backward_functions: list[Callable[[ndarray], ndarray]] = []
        if self._kind == "evolve_h":
            scorer = self._own["scorer"][0][0]
            self._length = np.linalg.norm(scorer)
            self._unit, self._by_unit = scorer / self._length, np.zeros_like(scorer)

    def forward(self, adjacency: csr_array, h: ndarray, activation: torch.nn.Module) -> ndarray:
        """The embeddings of the next snapshot."""
        z, summary_back = self._summary(h) if self._kind == "evolve_h" else (self._weight, None)
        weight, gru_back = (z, None) if self._kind == "static" else self._gru(self._weight, z)
        self._weight, summed = weight, adjacency @ (h @ weight)
        signs = torch.from_numpy((summed > 0) * np.float32(2) - 1)
        slope = np.abs(activation.forward(signs).numpy())

        def back(g: ndarray) -> ndarray:
            g = adjacency @ (g * slope)
            self._by_weight += h.T @ g
            by_h = g @ weight.T
            if gru_back:
                self._by_weight, by_z = gru_back(self._by_weight)
                if summary_back:
                    summary_back(by_z, by_h)
                else:
                    self._by_weight += by_z
            return by_h

        self._backward_functions.append(back)
        return summed * slope

    def backward(self, g: ndarray) -> ndarray:
        """Undo the latest `forward`: from the gradient of its embeddings to that of its inputs."""
        return self._backward_functions.pop()(g)

    def finish(self) -> None:
        """Write the gradients that were summed over all snapshots to the parameters."""
        self._own["first"][1][:] = self._by_weight
        if self._kind == "evolve_h":
            across = self._by_unit - self._unit * (self._unit @ self._by_unit)
            self._own["scorer"][1][:] = across / self._length

    def _summary(self, h: ndarray) -> tuple[ndarray, Callable[[ndarray, ndarray], None]]:
        count, score = self._weight.shape[1], h @ self._unit
        top = np.argsort(-score, kind="stable").take(np.arange(count), mode="clip")
        chosen, share = h[top], np.tanh(score[top])[:, None]

        def back(g: ndarray, by_h: ndarray) -> None:
            by_score = (g.T * chosen).sum(axis=1, keepdims=True) * (1 - share * share)
            self._by_unit += by_score[:, 0] @ chosen
            rows = g.T * share + by_score * self._unit
            by_h[top[: len(h)]] += rows[: len(h)]
            if len(h) < count:  # the last one was repeated
                by_h[top[-1]] += rows[len(h) :].sum(axis=0)

        return (chosen * share).T, back

    def _gru(
        self, weight: ndarray, z: ndarray
    ) -> tuple[ndarray, Callable[[ndarray], tuple[ndarray, ndarray]]]:
        (reads, by_reads), (holds, by_holds) = self._own["reads"], self._own["holds"]
        (offset, by_offset), size = self._own["offset"], len(weight)
        gated, last = slice(2 * size), slice(2 * size, None)
        read = offset + reads @ z
        gates = 0.5 + 0.5 * np.tanh(0.5 * (read[gated] + holds[gated] @ weight))  # the sigmoid
        update, reset = gates[:size], gates[size:]
        held = reset * weight
        candidate = np.tanh(read[last] + holds[last] @ held)
        change = update * (candidate - weight)

        def back(g: ndarray) -> tuple[ndarray, ndarray]:
            updated = g * update
            by_candidate = updated * (1 - candidate * candidate)
            by_held = holds[last].T @ by_candidate
            by_read = np.concatenate([g * change, by_held * held, by_candidate])
            by_read[gated] *= 1 - gates
            by_offset[:] += by_read
            by_reads[:] += by_read @ z.T
            by_holds[gated] += by_read[gated] @ weight.T
            by_holds[last] += by_candidate @ held.T
            by_weight = g - updated + by_held * reset + holds[gated].T @ by_read[gated]
            return by_weight, reads.T @ by_read

        return weight + change, back
