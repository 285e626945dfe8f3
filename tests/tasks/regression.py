"""A further task, from outside the package: a number for each node, on synthetic data."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import r2_score
from torch import nn
from torch_geometric.data import Data

from cgl.evaluation.scoring import MetricValue
from cgl.tasks.base import Scores, Scoring, Task
from cgl.tasks.node.batches import NodeEngine
from cgl.tasks.node.dataset import NodeDataset
from sweep import plugin


class SquaredError(NodeEngine):
    def _loss(self, logits, batch):
        errors = logits[:, 0] - self._y[batch.samples]
        return (errors.square() * self._weight[batch.samples]).mean()


class Numbers(NodeDataset):
    def members(self):
        return super().members().assign(label=0)  # the stored labels are classes


class RegressionScoring(Scoring):
    def scores(self):
        stage, found = self.context.stage, []
        ((samples, origins, splits),) = self.dataset.evaluation(stage, self.context.step)
        predicted = self.model.logits(samples)
        for origin, split in sorted(set(zip(origins.tolist(), splits.tolist(), strict=True))):
            own = (origins == origin) & (splits == split)
            for metric in self.metrics:
                value = metric.function(samples.y[own], predicted[own])
                found.append(MetricValue(stage, origin, split, metric.name, value))
        return Scores(found)


class NodeRegression(Task):
    name = "number"
    dataset = Numbers
    scoring = RegressionScoring

    def model(self, recipe):
        network = recipe.on_nodes()
        network.classify = nn.Linear(recipe.settings.width, 1)
        return network

    def torch_engine(self, models, inputs):
        return SquaredError(models, inputs)

    def check_labels(self, labels, classes):
        if not np.isfinite(labels).all():
            raise ValueError("a selected sample's number is not finite")


def explained(y, predicted):
    return max(r2_score(y, predicted[:, 0]), 0)


class Sums(plugin.Benchmark):
    """A node's number is its first feature in the first stage, and its second in the next."""

    name = "sums"
    sample_kind = NodeRegression
    classes = ("number",)
    metrics = (plugin.Metric("R2", "the share of the variance that is explained", explained),)

    def build(self, settings, centres, seed):
        stage, labels = np.repeat([1, 2], 200), np.zeros(400, int)
        x = np.random.default_rng(0).normal(size=(400, 4))
        x[np.arange(400), 1 + stage] += 3  # tells the stage
        numbers = x[np.arange(400), stage - 1]
        graph = Data(x=x, edge_index=np.empty((2, 0), int), y=labels)
        nodes = plugin.node_dataset(graph, stage, self.random_split(labels, stage, seed), 1)
        shown = np.where(nodes.steps.label == 0, numbers, -1).astype(np.float32)
        steps = replace(nodes.steps, label=shown)
        return Numbers(**vars(nodes) | {"label": numbers, "steps": steps})
