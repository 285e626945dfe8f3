"""Knowledge-augmented replay."""

from cgl.strategies._base import Strategy


class KAR(Strategy):
    """Go on from the last weights, on the new accounts and those that reappear.

    Samples are cut from the accumulated graph, so a replayed account brings its whole history.
    """

    centres = "reappearing"
