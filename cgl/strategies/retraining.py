"""Retraining: the costly upper baseline."""

from cgl import api


class Retraining(api.Strategy):
    """Start each stage from fresh weights, and train on all samples so far. The loss is L."""

    name = "retraining"
    display_name = "Retraining"
    centres = "all"
    restarts = True
