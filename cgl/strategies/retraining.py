"""Retraining: the costly upper baseline."""

from cgl.strategies._base import Strategy


class Retraining(Strategy):
    """Start from fresh weights, on all accounts so far, cut from the accumulated graph."""

    centres = "all"
    restarts = True
