"""Fine-tuning: the lower baseline."""

from cgl import api


class Naive(api.Strategy):
    """Train on from the last weights, on the stage's new samples alone. The loss is L."""

    name = "naive"
    display_name = "Naive"
