"""A frozen encoder, and a classifier that is updated in closed form."""

from typing import Literal

import numpy as np

from cgl import api


class Ridge(api.Strategy):
    """Freeze the GNN, and fit a ridge regression from its embeddings h to one-hot labels y.

    The classifier minimises Σ w ‖Wᵀh + b − y‖² + α ‖W‖² over all training samples so far, where w
    are their weights in the loss. It needs only the sums of w hhᵀ and of w hyᵀ, so it keeps no
    sample, and yet equals a classifier fitted to all of them at once. A sample is embedded on the
    graph of the stage that offers it, and counts once for each such stage.

    Checked against:
        scikit-learn's `Ridge`, fitted to all stages' embeddings together. The tests hold the
        outputs of the two equal after every stage.

    Fields:
        ridge_encoder: Train the GNN on the `first` stage, or leave its weights `random`.
        ridge_alpha: α.
    """

    name = "ridge"
    display_name = "Ridge"
    sample_kinds = ("node", "subgraph")
    unused_fields = (({"ridge_encoder": ["random"]}, ["epochs", "lr", "weight_decay"]),)

    class Fields(api.Fields):
        ridge_encoder: Literal["first", "random"] = "first"
        ridge_alpha: float = api.strength(1.0, 0.01, 1000, gt=0)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        #: Σ w hhᵀ and Σ w hyᵀ, where h ends in a 1 for the bias.
        self.sums: list[np.ndarray] = []

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        trains = self.settings.ridge_encoder == "first" and not self.sums
        return offered if trains else offered[:0]

    def after_training(self, state: api.State, samples: api.Samples) -> None:
        offered = self.stage_context.offered
        if not len(offered):
            return
        h, y = _inputs(offered, state), np.eye(self.stage_context.classes)[offered.labels]
        weighted = h.T * offered.weights
        squares, products = self.sums or (0, 0)
        self.sums = [squares + weighted @ h, products + weighted @ y]

    def predict(self, samples: api.Samples, state: api.State) -> np.ndarray:
        if not self.sums:
            return np.full((len(samples), self.stage_context.classes), -np.inf)
        squares, products = self.sums
        penalty = np.append(np.full(len(squares) - 1, self.settings.ridge_alpha), 0)
        outputs = _inputs(samples, state) @ np.linalg.solve(squares + np.diag(penalty), products)
        return np.where(products[-1] > 0, outputs, -np.inf)  # that row is each class's weight


def _inputs(samples: api.Samples, state: api.State) -> np.ndarray:
    return np.column_stack([samples.embeddings(state), np.ones(len(samples))])
