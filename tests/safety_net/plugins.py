"""Plug-ins that run under the last release too."""

import numpy as np
import torch
from scipy.special import softmax
from torch_geometric.nn import GCNConv, global_max_pool

from sweep import plugin


class Mixed(plugin.Strategy):
    name, memory, pull = "mixed", None, None
    version, fields, context = "mine", None, None

    def select(self, stage, offered, random):
        self.stage = stage
        chosen = offered if self.memory is None else self.memory.weighted(2) + offered
        self.memory = offered[random.permutation(len(offered))[:6]]
        return chosen[random.permutation(len(chosen))]

    def lesson(self, stage, state, samples):
        if stage == 1:
            return plugin.Lesson()
        rows = softmax(samples.logits(state) / 2, axis=1)
        return plugin.Lesson(plugin.SoftTargets(rows, 2, 0.5), self.pull)

    def remember(self, state, samples, order):
        self.pull = plugin.Pull(samples.importance(state, "loss", order[:5], 1), state)

    def kept(self):
        return len(self.memory)


class Penalised(plugin.Strategy):
    name, centres, restarts = "penalised", "reappearing", True

    def batch_loss(self, batch):
        model, logits, labels = batch.model, batch.logits, batch.labels
        return self.loss(model) + 0.1 * logits[np.arange(len(labels)), labels].square().mean()

    def loss(self, model):
        return model.classify.weight.abs().sum()


class Pooled(plugin.Model):
    name = "pooled"

    def __init__(self, settings, features, classes):
        super().__init__(settings, features, classes)
        self.conv = GCNConv(features, settings.width)
        self.out = torch.nn.Linear(settings.width, classes)

    def forward(self, x, edge_index, batch, graphs):
        return self.out(global_max_pool(self.conv(x, edge_index).relu(), batch, graphs))
