"""The `compiled` engine on nodes: small kernels, which a `Program` calls in a fixed order.

A step on nodes takes a hundred microseconds or more, so Python can afford to make the calls. All
GNNs, depths and widths then share one set of kernels, which compiles in seconds.
"""

from cgl.engines.compiled.nodes.engine import CompiledNodeEngine
from cgl.engines.compiled.nodes.weights import WeightLayout

__all__ = ["CompiledNodeEngine", "WeightLayout"]
