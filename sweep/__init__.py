"""Ablation sweeps for continual learning on growing graphs.

The commands are `python -m sweep.run`, `sweep.report` and `sweep.describe`. From Python, `load`
opens what they stored, and `save_stream` turns a PyG graph into data that they read. All other
modules are private, and may change.
"""

from cgl.data.request import Data
from cgl.data.streams.pyg import save_stream
from cgl.errors import InputError
from sweep.results import Results, load

__all__ = ["Data", "InputError", "Results", "load", "save_stream"]
