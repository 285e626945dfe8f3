"""CaT: condense each stage, and train on what is condensed."""

from cgl.strategies.cat.strategy import CaT

__all__ = ["CaT"]
