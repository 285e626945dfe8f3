"""Find code of a plug-in that the product would never run or heed."""

from cgl.api.strategy import ESTIMATOR_HOOKS, HOOKS, Strategy
from cgl.benchmarks.base import Benchmark
from cgl.common.errors import InputError

_OF_ESTIMATORS = {"make_estimator", "estimator_inputs", *ESTIMATOR_HOOKS}


def check_hooks(plugin: type[Strategy]) -> None:
    """Raise `InputError` for a hook that this kind of strategy never has called."""
    names = (*HOOKS, "estimator_inputs", "extra_input_width")
    defined = {name for name in names if getattr(plugin, name) is not getattr(Strategy, name)}
    if "fixed_logits" in defined:
        idle, cause = defined - {"fixed_logits"}, "a row with fixed_logits never trains"
    elif "make_estimator" in defined:
        idle, cause = defined - _OF_ESTIMATORS, "a row with make_estimator has no GNN"
    elif "estimator_inputs" in defined:
        idle, cause = {"estimator_inputs"}, "there is no make_estimator"
    elif "extra_input_width" not in defined:
        idle, cause = defined & {"extra_inputs"}, "there is no extra_input_width"
    else:
        return
    if idle:
        raise InputError(
            f"{min(idle)} would never run, since {cause}. Remove it, or rename it if it is a "
            "helper of your own"
        )


def check_base(plugin: type[Benchmark]) -> None:
    """Raise `InputError` if it inherits fields, such as `balance`, that a plug-in's row ignores."""
    for base in plugin.__mro__:
        if base.__module__.startswith("cgl.") and "name" in vars(base):
            raise InputError(
                f"it derives from the built-in benchmark {vars(base)['name']}, which a plug-in "
                "cannot; derive it from sweep.plugin.Benchmark"
            )
