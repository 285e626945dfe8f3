"""Ablation sweeps for continual learning on growing graphs.

The commands are `python -m sweep.run`, `sweep.status`, `sweep.report`, `sweep.predict`,
`sweep.describe` and `sweep.check`. The names below (docs/python.md) and those of `sweep.plugin` are
public. All else may change.
"""

from cgl.data.request import Data
from cgl.data.streams.pyg import save_stream
from cgl.errors import DivergedError, InputError
from sweep.api import SequenceResult, rerun, run_sequence, run_sweep
from sweep.ranking import predict
from sweep.results import Results, load

__all__ = [
    "Data",
    "DivergedError",
    "InputError",
    "Results",
    "SequenceResult",
    "load",
    "predict",
    "rerun",
    "run_sequence",
    "run_sweep",
    "save_stream",
]
