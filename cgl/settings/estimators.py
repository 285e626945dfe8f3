"""The values of the field `learner`, and which strategies can train an estimator."""

import inspect
import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import Any

from cgl.api.strategy import ESTIMATOR_HOOKS, Strategy
from cgl.common.errors import InputError, unknown
from cgl.settings.declaration import Declaration, Kind, set_class

GNN = "gnn"


def estimator_named(name: str, parts: Mapping[tuple[Kind, str], Declaration]) -> Declaration:
    """A strategy that has `make_estimator`, or one that makes a classifier of scikit-learn."""
    if name.startswith("sklearn."):
        return _of_scikit_learn(name)
    known = {each.name: each for each in parts.values() if "make_estimator" in each.hooks}
    if name not in known:
        raise InputError(unknown("learner", name, [GNN, *known]))
    if own := set(known[name].hooks) - {"make_estimator"}:
        raise InputError(
            f"{name} cannot be the learner of another strategy, since its {min(own)} would not run"
        )
    return known[name]


def check_strategy_of_estimator(strategy: Declaration, learner: str) -> None:
    """Raise `InputError` unless the strategy does no more than choose samples."""
    if hooks := set(strategy.hooks) - set(ESTIMATOR_HOOKS):
        raise InputError(
            f"{strategy.name} cannot have learner = {learner}, since its {min(hooks)} needs a GNN"
        )


@cache
def _of_scikit_learn(name: str) -> Declaration:
    from sklearn.base import ClassifierMixin  # slow to import
    from sklearn.utils.validation import has_fit_parameter

    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        raise InputError(f"learner = {name}: scikit-learn has no such class") from None
    if not (isinstance(kind, type) and issubclass(kind, ClassifierMixin)):
        raise InputError(f"learner = {name}: that is no classifier of scikit-learn")
    arguments = inspect.signature(kind).parameters
    if needed := [each.name for each in arguments.values() if each.default is each.empty]:
        raise InputError(
            f"learner = {name}: it needs the argument {needed[0]}; return it from the "
            "make_estimator of a plug-in, and name that"
        )
    if not has_fit_parameter(kind, "sample_weight"):
        raise InputError(
            f"learner = {name}: its fit takes no sample_weight, with which strategies and "
            "benchmarks balance the classes"
        )

    class Named(Strategy):
        def make_estimator(self, seed: int) -> Any:
            return kind(**({"random_state": seed} if "random_state" in arguments else {}))

    declared = Declaration(kind="strategy", name=name, digest="", hooks=["make_estimator"])
    set_class(declared, Named)
    return declared
