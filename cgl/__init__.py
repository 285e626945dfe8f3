"""Continual learning on graphs: data, benchmarks, models, strategies and engines.

All of it is private. The public names are those of `sweep` and `sweep.plugin`.
"""

__all__: list[str] = []
__version__ = "0.3.0"
