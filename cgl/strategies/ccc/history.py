"""The condensed past of one sequence, and the model that embeds it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from cgl.api import DivergedError, NodeGraph, Step, VisibleFields
from cgl.strategies.ccc.condensed import Condensed, condense
from cgl.strategies.ccc.evolve import EvolveGCN


class History:
    """Lives on the CPU, since its graphs are small."""

    def __init__(self, settings: VisibleFields) -> None:
        self._settings = settings
        self._model: EvolveGCN | None = None
        self._inputs: list[tuple[Any, Tensor]] = []
        self._labels: list[Tensor] = []
        self._last: tuple[Condensed, np.ndarray] | None = None

    def __len__(self) -> int:
        return sum(map(len, self._labels))

    def add(self, step: Step, classes: int, random: np.random.Generator) -> None:
        """Condense a snapshot that is now past, and train on over all such, in order."""
        if not len(step.trainable()):
            return
        settings = self._settings
        small = condense(step, settings, random)
        x, y = torch.from_numpy(small.graph.x), torch.from_numpy(small.y)
        self._inputs.append((small.graph.torch_adjacency(), x))
        self._labels.append(y)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(random.integers(2**63)))
            frozen = self._model is not None and settings.ccc_update == "frozen"
            if self._model is None:
                sizes = x.shape[1], settings.ccc_width, classes
                self._model = EvolveGCN(*sizes, settings.ccc_encoder)
            self._model.known[y] = True
            self._last = small, self._train(self._model, 0 if frozen else settings.ccc_epochs)

    def recall(self, graph: NodeGraph, nodes: np.ndarray) -> np.ndarray:
        """For each node, the embedding of its match in the last condensed graph, or zeros."""
        if self._last is None:
            return np.zeros((len(nodes), self._settings.ccc_width), np.float32)
        small, embeddings = self._last
        best, cosine = small.nearest(graph, nodes)
        return np.where((cosine > self._settings.ccc_match_threshold)[:, None], embeddings[best], 0)

    def _train(self, model: EvolveGCN, epochs: int) -> np.ndarray:
        adam = torch.optim.Adam(model.parameters(), lr=self._settings.ccc_lr, fused=True)
        y = torch.cat(self._labels)
        model.train()
        for _ in range(epochs):
            adam.zero_grad()
            cross_entropy(model.classify(torch.cat(model(self._inputs))), y).backward()
            adam.step()
        with torch.no_grad():
            embeddings = model.eval()(self._inputs)[-1].numpy()
        if not np.isfinite(embeddings).all():
            raise DivergedError("an embedding of the condensed history is not finite")
        return embeddings
