"""CCC, with its condensed history: the condensation, the encoder, and the matching of nodes."""

from cgl.strategies.ccc.strategy import CCC

__all__ = ["CCC"]
