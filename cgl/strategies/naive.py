"""Fine-tuning: the lower baseline."""

from cgl.strategies._base import Strategy


class Naive(Strategy):
    """Go on from the last weights, on the stage's new accounts alone."""
