"""The `compiled` engine: hand-derived CPU kernels for the built-in GNNs, compiled by Numba."""

from cgl.engines.compiled.engine import CompiledEngine, CompiledModel

__all__ = ["CompiledEngine", "CompiledModel"]
