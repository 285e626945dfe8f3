"""Continual learning on graphs: data, benchmarks, models, strategies and engines.

Nothing here is public yet: the product's interface is its commands, grid files and stored tables.
"""

__all__: list[str] = []
