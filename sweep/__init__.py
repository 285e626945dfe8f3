"""Ablation sweeps for continual learning on growing graphs.

The commands are `python -m sweep.run`, `sweep.report` and `sweep.describe`. From Python, `load`
opens what they stored. All other modules are private, and may change.
"""

from cgl.errors import InputError
from sweep.results import Results, load

__all__ = ["InputError", "Results", "load"]
