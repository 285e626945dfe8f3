"""Training as a PyG user would write it, in double precision, and graphs to try it on."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy, leaky_relu, log_softmax
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GATConv, GATv2Conv
from torch_geometric.utils import add_remaining_self_loops, softmax

from cgl.learners.gnn.models import build_model
from cgl.tasks.graph.samples import Graphs

FEATURES, CLASSES = 8, 2

AWKWARD = {
    "lone node": (1, []),
    "self-transfer only": (1, [(0, 0)]),
    "no edges": (3, []),
    "two-way edge": (2, [(0, 1), (1, 0)]),
    "star with a self-transfer": (4, [(0, 0), (1, 0), (0, 2), (3, 0), (0, 3)]),
    "hub": (150, [(i, 0) for i in range(1, 100)] + [(0, i) for i in range(80, 150)]),
    "two hops": (6, [(0, 1), (1, 2), (2, 0), (3, 1), (4, 3), (3, 4), (5, 5), (5, 2)]),
}


def graphs_from(shapes, seed=0, scale=1.0, edge_width=0):
    """`Graphs` from (node count, edge list) pairs. `scale` multiplies the three amounts."""
    rng = np.random.default_rng(seed)
    node_ptr = np.cumsum([0] + [count for count, _ in shapes])
    edges = [
        np.array(pairs, np.int64).reshape(-1, 2) + first
        for (_, pairs), first in zip(shapes, node_ptr, strict=False)
    ]
    x = rng.exponential(size=(node_ptr[-1], FEATURES))
    x[:, -3:] *= scale ** rng.random((len(x), 1))
    return Graphs(
        x=x.astype(np.float32),
        edges=np.concatenate(edges).T.copy(),
        node_ptr=node_ptr,
        edge_ptr=np.cumsum([0] + [len(each) for each in edges]),
        centre=node_ptr[:-1],
        y=np.arange(len(shapes)) % 2,
        weight=rng.uniform(0.5, 2, len(shapes)).astype(np.float32),
        names=np.arange(len(shapes)).astype(str),
        edge_x=rng.normal(size=(sum(map(len, edges)), edge_width)).astype(np.float32)
        if edge_width
        else None,
    )


def logit_loss(z, targets, chosen):
    """The formula of `LogitTargets`, one sample at a time."""
    total = 0
    for own, row, weight in zip(z, targets.logits[chosen], targets.weights[chosen], strict=True):
        if (given := np.isfinite(row)).any():
            total = total + weight * (own[given] - torch.tensor(row[given])).square().mean()
    return total / len(z)


class Reference:
    def __init__(self, settings, graphs, state):
        self.training, self.graphs = settings.training, graphs
        self.model = build_model(settings, FEATURES, CLASSES, example=graphs.example)
        self.model.load_state_dict({name: torch.tensor(each) for name, each in state.items()})
        self.model.double()
        self.parameters = dict(self.model.named_parameters())

    def batch(self, chosen):
        nodes, edges = self.graphs.node_ptr, self.graphs.edge_ptr
        return Batch.from_data_list(
            [
                Data(
                    x=torch.tensor(self.graphs.x[nodes[i] : nodes[i + 1]]).double(),
                    edge_index=torch.tensor(
                        self.graphs.edges[:, edges[i] : edges[i + 1]] - nodes[i]
                    ),
                )
                for i in chosen
            ]
        )

    def edge_features(self, chosen):
        if not getattr(self.model, "edge_width", 0):
            return {}
        rows = np.concatenate([np.arange(*self.graphs.edge_ptr[i : i + 2]) for i in chosen])
        return {"edge_attr": torch.tensor(self.graphs.edge_x[rows]).double()}

    def forward(self, chosen):
        batch = self.batch(chosen)
        return self.model(
            batch.x, batch.edge_index, batch.batch, len(chosen), **self.edge_features(chosen)
        )

    def edge_coefficients(self, chosen):
        """TWP's, from the stock layers."""
        batch, conv = self.batch(chosen), self.model.conv1
        x, edges, more = batch.x, batch.edge_index, self.edge_features(chosen)
        if isinstance(conv, GATConv | GATv2Conv):
            return conv(x, edges, return_attention_weights=True, **more)[1][1]
        h, slope = {
            "gcn": lambda: (conv.lin(x), 0.2),
            "gcn_residual": lambda: (x @ conv.conv.nn.weight.T, 0.2),
            "gcn_sum": lambda: (conv(x, edges), 0.2),
            "gin": lambda: (conv(x, edges, **more).relu(), 1.0),
            "sage": lambda: (x @ conv.lin_l.weight.T, 0.2),
        }[self.model.gnn.name]()
        source, target = add_remaining_self_loops(edges, num_nodes=len(x))[0]
        return softmax(leaky_relu((h[source] * h[target].tanh()).sum(1), slope), target)

    def logits(self):
        self.model.eval()
        return self.forward(range(len(self.graphs))).detach().numpy()

    def loss(self, chosen, lesson):
        logits = self.forward(chosen)
        each = cross_entropy(logits, torch.tensor(self.graphs.y[chosen]), reduction="none")
        loss = (each * torch.tensor(self.graphs.weight[chosen])).mean()
        if lesson.gradient_l1:
            slopes = torch.autograd.grad(loss, list(self.parameters.values()), create_graph=True)
            loss = loss + lesson.gradient_l1 * torch.cat([g.flatten() for g in slopes]).norm(1)
        if soft := lesson.soft_targets:
            terms = torch.tensor(soft.probabilities[chosen]) * log_softmax(
                logits / soft.temperature, 1
            )
            loss = loss - soft.strength * terms.sum(1).mean()
        if lesson.logit_targets:
            loss = loss + logit_loss(logits, lesson.logit_targets, chosen)
        if pull := lesson.pull:
            for name in self.parameters.keys() & pull.stiffness.keys():
                distance = self.parameters[name] - torch.tensor(pull.anchor[name])
                loss = loss + (torch.tensor(pull.stiffness[name]) * distance**2).sum()
        return loss

    def gradients(self, value):
        found = torch.autograd.grad(value, list(self.parameters.values()), materialize_grads=True)
        return {name: each.numpy() for name, each in zip(self.parameters, found, strict=True)}

    def train(self, lesson, orders):
        self.model.train()
        adam = torch.optim.Adam(
            self.model.parameters(), lr=self.training.lr, weight_decay=self.training.weight_decay
        )
        size = self.training.batch_size
        for order in orders:
            for start in range(0, len(order), size):
                adam.zero_grad()
                self.loss(order[start : start + size], lesson).backward()
                kept = {name: self.parameters[name].detach().clone() for name in lesson.frozen}
                for name, mask in lesson.frozen.items():
                    self.parameters[name].grad[mask] = 0
                if self.training.clip_norm:
                    torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.training.clip_norm)
                adam.step()
                for name, mask in lesson.frozen.items():
                    self.parameters[name].data[mask] = kept[name][mask]
        return {name: value.numpy() for name, value in self.model.state_dict().items()}
