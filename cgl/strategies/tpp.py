"""Task profiling and prompting."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cgl import api
from cgl.strategies._fields import only

if TYPE_CHECKING:  # reports read the fields, and do without torch
    from torch import Tensor

_OTHER_STAGE = 1e4  # is subtracted from the logits of every head but the chosen one
_TEMPERATURE = 0.5  # GRACE's
_OF_GRACE = ("width", "tpp_pretraining", "tpp_edge_drop", "tpp_feature_drop", "tpp_contrast_nodes")
_NOT_READ = (
    *("gnn", "layers", "headless", "heads", "dropout", "clip_norm", "best_epoch", "patience"),
    *("optimiser", "momentum", "keep_optimiser", "schedule"),
    *("sample_above", "batch_nodes", "fanout", "outer_fanout"),
)


class Task(NamedTuple):
    """What one stage leaves behind."""

    classes: np.ndarray
    prototype: np.ndarray  # [features]
    weights: api.State  # of its head, and of its prompt if it has one


class TPP(api.Strategy):
    """From "Replay-and-forget-free graph class-incremental learning: a task profiling and prompting
    approach" (Niu et al., 2024). **It is told which test nodes belong to the same stage.**

    It has a model of its own, the SGC ReLU(Â²X W₁) W₂, which GRACE trains on the first stage's
    graph and which is then frozen. Of the common fields it reads only `width`, `epochs`, `lr` and
    `weight_decay`. Each stage trains a linear head with Adam and no class weights, and each but the
    first also a prompt, which turns X into X + softmax(XA + b) P. A stage's prototype is the mean
    of D^-½ Â³X over its training nodes. The same mean over all test nodes of one stage picks the
    nearest prototype, and with it one prompt and one head for all of them.

    Checked against:
        mala-lab/TPP 1048d6d, on Cora. From the same start and the same random views, five epochs of
        GRACE and five at each of three stages leave all weights within 8e-6, and the prototypes,
        with no random edges, within 2e-8. Over ten seeds ours has an ACC of 94.8 ± 1.6, and theirs
        94.7 ± 1.1. We follow the code. It drops a fixed share of the edges, and starts all heads
        and prompts from the same weights, where we draw each anew. It gives a random edge to every
        isolated node of a stage, and we only to those that enter the mean. It contrasts all nodes
        of any graph, and runs only without edges between stages.

    Fields:
        tpp_tokens: The rows of each prompt's P.
        tpp_pretraining: The epochs of GRACE.
        tpp_edge_drop: The share of edges that its second view lacks.
        tpp_feature_drop: The share of features that this view lacks.
        tpp_contrast_nodes: On a larger graph, each of its epochs contrasts this many random nodes.
    """

    name = "tpp"
    display_name = "TPP"
    sample_kinds = ("node",)
    needs_shared_graph = "its prompts and prototypes are those of one graph"
    told_test_groups = True
    unused_fields = (({}, _NOT_READ),)

    class Fields(api.Fields):
        tpp_tokens: int = api.Field(3, ge=1, le=1024)
        tpp_pretraining: int = api.Field(200, ge=0, le=10**6)
        tpp_edge_drop: float = api.Field(0.2, ge=0, lt=1)
        tpp_feature_drop: float = api.Field(0.3, ge=0, lt=1)
        tpp_contrast_nodes: int = api.Field(5000, ge=2)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.encoder: api.State = {}
        self.tasks: list[Task] = []

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        return offered[:0]

    def after_training(self, state: api.State, samples: api.Samples) -> None:
        context, settings = self.stage_context, self.settings
        offered, random = context.offered, context.random("tpp")
        if not len(offered):
            return
        if not self.encoder:
            fields = only(settings, _OF_GRACE)
            self.encoder = context.reused(_pretrained, offered.graph, fields, random)
        classes, kind = np.unique(offered.labels, return_inverse=True)
        start = self._new_task(offered.graph.x.shape[1], len(classes), random)
        scores, rows = self._scorer(offered), np.arange(len(offered))
        weights = _minimised(
            lambda weights: -scores(weights)[rows, kind].mean(),
            start,
            settings.epochs,
            settings.lr,
            settings.weight_decay,
        )
        self.tasks.append(Task(classes, self.prototype(offered), weights))

    def predict(self, samples: api.Samples, state: api.State) -> np.ndarray:
        logits = np.full((len(samples), self.stage_context.classes), -np.inf)
        if not self.tasks:
            return logits
        scores, chosen = self._scorer(samples), self.chosen_tasks(samples)
        for number, task in enumerate(self.tasks):
            own = scores({name: _tensor(each) for name, each in task.weights.items()}).numpy()
            own = own.astype(float) - _OTHER_STAGE * (chosen != number)[:, None]
            logits[:, task.classes] = np.maximum(logits[:, task.classes], own)
        return logits

    def own_costs(self) -> tuple[int, int]:
        trained = len(self.stage_context.offered) > 0
        steps = self.settings.epochs + self.settings.tpp_pretraining * (len(self.tasks) == 1)
        parts = self.encoder, *(task.weights for task in self.tasks)
        return steps * trained, sum(each.size for part in parts for each in part.values())

    def prototype(self, samples: api.Samples) -> np.ndarray:
        """[features]: the samples' mean profile, once each isolated one has a random neighbour."""
        graph = _without_isolated(samples.graph, samples.nodes, self.stage_context.random("edges"))
        return _profiles(graph, samples.nodes).mean(axis=0)

    def chosen_tasks(self, samples: api.Samples) -> np.ndarray:
        """For each sample, the position in `tasks` of the one that classifies it."""
        gaps = np.stack([task.prototype for task in self.tasks]) - self.prototype(samples)
        return np.full(len(samples), np.linalg.norm(gaps, axis=1).argmin())

    def _new_task(self, features: int, classes: int, random: np.random.Generator) -> api.State:
        tokens, width = self.settings.tpp_tokens, self.settings.width
        weights = {"head": _glorot(width, classes, random), "head_bias": np.zeros(classes)}
        if self.tasks:
            weights["tokens"] = _glorot(tokens, features, random)
            weights["mix"], weights["mix_bias"] = _linear(features, tokens, random)
        return weights

    def _scorer(self, samples: api.Samples) -> Callable[[dict[str, Tensor]], Tensor]:
        """From a task's weights to the samples' log-probabilities under its head.

        Â²X W₁ is the same for all prompts, and so each adds just a product with a narrow matrix.
        """
        graph, nodes = samples.graph, samples.nodes
        near = graph.within(2, nodes)
        x, hop = _tensor(graph.x[near]), _tensor(graph.adjacency[near][:, near])
        first, second = (_tensor(self.encoder[name]) for name in ("first", "second"))
        rows = np.searchsorted(near, nodes)
        plain = (hop @ (hop @ (x @ first)))[rows]

        def scores(weights: dict[str, Tensor]) -> Tensor:
            hidden = plain
            if "tokens" in weights:
                shares = (x @ weights["mix"] + weights["mix_bias"]).softmax(dim=1)
                hidden = plain + (hop @ (hop @ shares))[rows] @ (weights["tokens"] @ first)
            logits = hidden.relu() @ (second @ weights["head"]) + weights["head_bias"]
            return logits.log_softmax(dim=1)

        return scores


class TPPPerNode(TPP):
    """TPP without its leak: each test node picks the prototype nearest to its own row of D^-½ Â³X.

    The prompts and heads are those of `tpp`, so the gap between the two is what it is worth to TPP
    to know which test nodes belong together. Isolated nodes get no random edge here, since drawing
    one within a node's stage would tell that stage.

    Checked against:
        No public code has this form. It trains as `tpp` does.
    """

    name = "tpp_per_node"
    display_name = "TPP (per node)"
    told_test_groups = False

    def prototype(self, samples: api.Samples) -> np.ndarray:
        return _profiles(samples.graph, samples.nodes).mean(axis=0)

    def chosen_tasks(self, samples: api.Samples) -> np.ndarray:
        prototypes = np.stack([task.prototype for task in self.tasks])
        products = _profiles(samples.graph, samples.nodes) @ prototypes.T
        return (np.square(prototypes).sum(axis=1) - 2 * products).argmin(axis=1)


def _pretrained(
    graph: api.NodeGraph, settings: api.VisibleFields, random: np.random.Generator
) -> api.State:
    """GRACE: a node's embeddings in the graph and in a thinned copy of it must agree."""
    from torch.nn.functional import elu, normalize

    x, whole = _tensor(graph.x), _tensor(graph.adjacency)

    def loss(weights: dict[str, Tensor]) -> Tensor:
        thinned, features = _second_view(graph, settings, random)
        rows = random.permutation(len(graph))[: settings.tpp_contrast_nodes]
        views = []
        for hop, kept in ((whole, 1), (_tensor(thinned), _tensor(features[:, None]))):
            hidden = (hop @ (hop @ (x @ (kept * weights["first"]))))[rows].relu()
            hidden = elu(hidden @ weights["second"] @ weights["up"] + weights["up_bias"])
            views.append(normalize(hidden @ weights["down"] + weights["down_bias"]))
        return _contrast(*views)

    start = _new_encoder(graph.x.shape[1], settings.width, random)
    weights = _minimised(loss, start, settings.tpp_pretraining, lr=0.001, weight_decay=1e-5)
    return {name: weights[name] for name in ("first", "second")}


def _new_encoder(features: int, width: int, random: np.random.Generator) -> api.State:
    """The SGC, and the two further layers that only GRACE's loss reads."""
    weights = {}
    weights["first"], _ = _linear(features, width, random)
    weights["second"], _ = _linear(width, width, random)
    weights["up"], weights["up_bias"] = _linear(width, 2 * width, random)
    weights["down"], weights["down_bias"] = _linear(2 * width, width, random)
    return weights


def _second_view(
    graph: api.NodeGraph, settings: api.VisibleFields, random: np.random.Generator
) -> tuple[sparse.csr_array, np.ndarray]:
    """Â without some edges, each direction on its own, and a mask of the features that stay."""
    links = graph.adjacency.tocoo()
    kept = (links.row == links.col) | (random.random(links.nnz) >= settings.tpp_edge_drop)
    target, source = links.row[kept], links.col[kept]
    scale = np.bincount(target) ** -0.5
    thinned = sparse.csr_array((scale[target] * scale[source], (target, source)), links.shape)
    return thinned, random.random(graph.x.shape[1]) >= settings.tpp_feature_drop


def _profiles(graph: api.NodeGraph, nodes: np.ndarray) -> np.ndarray | sparse.csr_array:
    """The nodes' rows of D^-½ Â³X."""
    degrees = np.diff(graph.adjacency.indptr)[nodes]
    return sparse.diags_array(degrees**-0.5) @ graph.propagated(3, nodes)


def _without_isolated(
    graph: api.NodeGraph, nodes: np.ndarray, random: np.random.Generator
) -> api.NodeGraph:
    """Join each isolated one of `nodes` to a random node that one of the others can reach."""
    alone = np.diff(graph.adjacency.indptr)[nodes] == 1
    if alone.all() or not alone.any():
        return graph
    component = connected_components(graph.adjacency, directed=False)[1]
    reached = np.flatnonzero(np.isin(component, component[nodes[~alone]]))
    added = np.stack([nodes[alone], random.choice(reached, alone.sum())])
    return api.NodeGraph.of(graph.x, np.hstack([graph.edge_index(), added]))


def _contrast(one: Tensor, other: Tensor) -> Tensor:
    """GRACE's InfoNCE loss. A node's positive is its row in the other view, in both directions."""
    across = one @ other.T / _TEMPERATURE
    negatives, total = across.exp(), -across.diag().mean()
    for view, dim in ((one, 1), (other, 0)):
        within = (view @ view.T / _TEMPERATURE).exp()
        total = total + (negatives.sum(dim) + within.sum(1) - within.diag()).log().mean() / 2
    return total


def _minimised(
    loss: Callable[[dict[str, Tensor]], Tensor],
    start: api.State,
    steps: int,
    lr: float,
    weight_decay: float,
) -> api.State:
    """The weights after some steps of Adam."""
    import torch

    weights = {name: _tensor(each).requires_grad_() for name, each in start.items()}
    adam = torch.optim.Adam(weights.values(), lr=lr, weight_decay=weight_decay, fused=True)
    for _ in range(steps):
        adam.zero_grad()
        loss(weights).backward()
        adam.step()
    if not all(each.isfinite().all() for each in weights.values()):
        raise api.DivergedError("a weight of TPP is not finite")
    return {name: each.detach().numpy() for name, each in weights.items()}


def _tensor(matrix: np.ndarray | sparse.csr_array) -> Tensor:
    """A copy in single precision, as sparse as `matrix` is."""
    import torch

    if isinstance(matrix, np.ndarray):
        return torch.from_numpy(np.array(matrix, np.float32, order="C"))
    entries = matrix.tocoo()
    where = torch.tensor(np.stack(entries.coords))
    values = _tensor(entries.data)
    return torch.sparse_coo_tensor(where, values, matrix.shape, check_invariants=False).coalesce()


def _glorot(inputs: int, outputs: int, random: np.random.Generator) -> np.ndarray:
    return random.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs))


def _linear(inputs: int, outputs: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A weight and a bias, drawn as `torch.nn.Linear` draws them."""
    drawn = random.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(inputs)
    return drawn[:-1], drawn[-1]
