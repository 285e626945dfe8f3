"""The built-in models of a pair's history. Each is declared here, where no torch is imported."""

from typing import Any

from cgl.api.part import Part, VisibleFields
from cgl.graphs.pairs import Pairs


class BuiltInPairModel(Part):
    """Calling the class makes its `PairModel`, as calling a plug-in's does."""

    sample_kinds = ("pair",)


class HistoryModel(BuiltInPairModel):
    """An MLP of `layers` × (linear, ReLU, dropout) on the features of a pair's history.

    Where nodes have features, it also reads the cosine of the two ends'. It reads none of edges.
    """

    name = "history"
    display_name = "History MLP"
    unused_fields = (({}, ["heads"]),)

    def __new__(cls, settings: VisibleFields, example: Pairs) -> Any:
        from cgl.tasks.link.models.history import HistoryMLP

        return HistoryMLP(settings, example)


MODELS: tuple[type[Part], ...] = (HistoryModel,)
