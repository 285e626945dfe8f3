"""Ablation sweeps for continual learning on growing graphs.

The command is `cgl-sweep`. Each of its subcommands is also a module, as in `python -m sweep.run`.
The names below and those of `sweep.plugin` are public. All else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cgl import __version__ as __version__
from cgl.common.errors import DivergedError, InputError
from cgl.io.request import Data

if TYPE_CHECKING:
    from cgl.io.streams.pyg import save_stream
    from sweep.api import SequenceResult, rerun, run_sequence, run_sweep
    from sweep.prediction import predict
    from sweep.results import Results, load

# Every command imports this package, so whatever needs pandas waits until it is asked for.
_HOMES = {
    "Results": "sweep.results",
    "SequenceResult": "sweep.api",
    "load": "sweep.results",
    "predict": "sweep.prediction",
    "rerun": "sweep.api",
    "run_sequence": "sweep.api",
    "run_sweep": "sweep.api",
    "save_stream": "cgl.io.streams.pyg",
}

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


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
