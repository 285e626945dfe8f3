"""The condensed past of one sequence, and the model that embeds it."""

from collections.abc import Sequence

import numpy as np
import torch

from cgl.api import DivergedError, NodeGraph, StageContext, State, Step, VisibleFields
from cgl.strategies._fields import only
from cgl.strategies.ccc import condensed
from cgl.strategies.ccc.condensed import Condensed
from cgl.strategies.ccc.evolve import EvolveGCN
from cgl.strategies.ccc.gradient import set_gradients


class History:
    """The condensed snapshots and their encoder. It stays on the CPU, since they are small."""

    def __init__(self, settings: VisibleFields) -> None:
        self._settings = settings
        self._snapshots: list[Condensed] = []
        self._weights: State = {}
        self._embeddings = np.empty((0, 0), np.float32)  # of the last snapshot

    def __len__(self) -> int:
        return sum(len(each.y) for each in self._snapshots)

    def add(self, step: Step, context: StageContext) -> None:
        """Condense a past snapshot, and train the encoder further on all condensed ones."""
        if not len(step.trainable()):
            return
        settings, random = self._settings, context.random("history")
        small = context.reused(condensed.condense, step, only(settings, condensed.FIELDS), random)
        self._snapshots.append(small)
        epochs = 0 if self._weights and settings.ccc_update == "frozen" else settings.ccc_epochs
        fields = only(settings, ("ccc_width", "ccc_encoder", "ccc_lr"))
        self._weights, self._embeddings = context.reused(
            _trained, self._weights, self._snapshots, context.classes, epochs, fields, random
        )

    def recall(self, graph: NodeGraph, nodes: np.ndarray) -> np.ndarray:
        """For each node, the embedding of its match in the last condensed graph, or zeros."""
        if not self._snapshots:
            return np.zeros((len(nodes), self._settings.ccc_width), np.float32)
        best, cosine = self._snapshots[-1].nearest(graph, nodes)
        matches = cosine > self._settings.ccc_match_threshold
        return np.where(matches[:, None], self._embeddings[best], 0)


def _trained(
    weights: State,
    snapshots: Sequence[Condensed],
    classes: int,
    epochs: int,
    settings: VisibleFields,
    random: np.random.Generator,
) -> tuple[State, np.ndarray]:
    """The encoder's weights after these epochs, and its embeddings of the last snapshot."""
    graphs = [each.graph for each in snapshots]
    x, y = np.vstack([each.x for each in graphs]), np.concatenate([each.y for each in snapshots])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed := int(random.integers(2**63)))
        model = EvolveGCN(x.shape[1], settings.ccc_width, classes, settings.ccc_encoder)
        if weights:  # in place of the drawn ones, so training gets their random numbers
            model.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
            torch.default_generator.manual_seed(seed)
        model.known[torch.tensor(y)] = True
        adam = torch.optim.Adam(model.parameters(), lr=settings.ccc_lr, fused=True)
        for _ in range(epochs):
            set_gradients(model, [each.adjacency for each in graphs], x, y)
            adam.step()
    with torch.no_grad():
        inputs = [(each.torch_adjacency(), torch.from_numpy(each.x)) for each in graphs]
        embeddings = model.eval()(inputs)[-1].numpy()
    if not np.isfinite(embeddings).all():
        raise DivergedError("an embedding of the condensed history is not finite")
    return {name: each.numpy() for name, each in model.state_dict().items()}, embeddings
