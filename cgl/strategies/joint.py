"""Joint training: the upper baseline of the class-incremental literature."""

from cgl import api


class Joint(api.Strategy):
    """Train on from the last weights, on all samples so far. The loss is L.

    This is CGLB's "joint". `retraining` starts each stage from fresh weights instead.
    """

    name = "joint"
    display_name = "Joint"
    centres = "all"
