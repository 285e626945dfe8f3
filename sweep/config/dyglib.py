"""What a grid may ask for under the protocol `dyglib`."""

from cgl.common.errors import InputError
from cgl.graphs.timeline import NO_GRAPHS
from cgl.settings import Settings
from cgl.strategies._pair_rules import PairRule


def follows_dyglib(settings: Settings) -> bool:
    """Whether this is their protocol."""
    return settings.benchmark.built_in_fields.get("protocol") == "dyglib"


def learns_online(settings: Settings) -> bool:
    """Whether the model goes on learning through the test period. A rule learns nothing."""
    is_rule = "fixed_logits" in settings.strategy.declared.hooks
    return follows_dyglib(settings) and settings.benchmark.values["online"] and not is_rule


def check_dyglib(settings: Settings) -> None:
    """Raise `InputError` for what cannot run. A plug-in is refused once it asks for a graph."""
    strategy = settings.strategy
    if settings.has_gnn and settings.graph_layers:
        raise InputError(f"gnn = {settings.model.gnn}: {NO_GRAPHS}")
    if not strategy.declared.is_plugin and issubclass(strategy.code, PairRule):
        raise InputError(f"strategy = {strategy.name}: {NO_GRAPHS}")
    if settings.has_gnn and settings.training.best_epoch:
        raise InputError(
            "best_epoch needs validation samples of the stage that trains, and under the protocol "
            "dyglib they belong to later stages; search epochs instead"
        )
