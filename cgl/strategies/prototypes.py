"""Class prototypes, with a nearest-mean rule."""

from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from cgl import api


class Prototypes(api.Strategy):
    """Keep the mean embedding of each class, and predict the class whose mean is nearest.

    The means are a [classes, width] matrix, and a logit is minus the squared Euclidean distance. A
    sample enters its class's mean as the GNN embeds it at the end of the stage that offers it.
    Unlike the reference row `nearest_mean`, this keeps no sample and has a trained GNN.

    Checked against:
        scikit-learn's `NearestCentroid`, fitted to all stages' embeddings together. The tests hold
        the predictions of the two equal after every stage.

    Fields:
        prototypes_encoder: Train the GNN on the `first` stage alone, or on `every` stage as naive
            does. With `every`, the old means stay as they were, while the embeddings move.
    """

    name = "prototypes"
    display_name = "Prototypes"
    sample_kinds = ("node", "subgraph")

    class Fields(api.Fields):
        prototypes_encoder: Literal["first", "every"] = "first"

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.sums: dict[int, np.ndarray] = {}  # of the embeddings, by class
        self.counts: dict[int, int] = {}

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        trains = self.settings.prototypes_encoder == "every" or not self.sums
        return offered if trains else offered[:0]

    def after_training(self, state: api.State, samples: api.Samples) -> None:
        offered = self.stage_context.offered
        if not len(offered):
            return
        embeddings = offered.embeddings(state).astype(float)
        for label in np.unique(offered.labels).tolist():
            own = embeddings[offered.labels == label]
            self.sums[label] = self.sums.get(label, 0) + own.sum(axis=0)
            self.counts[label] = self.counts.get(label, 0) + len(own)

    def predict(self, samples: api.Samples, state: api.State) -> np.ndarray:
        logits = np.full((len(samples), self.stage_context.classes), -np.inf)
        if self.sums:
            means = [total / self.counts[label] for label, total in self.sums.items()]
            logits[:, list(self.sums)] = -cdist(samples.embeddings(state), means, "sqeuclidean")
        return logits
