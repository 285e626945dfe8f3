"""Condensation-concatenation-based continual learning. docs/streams.md describes it."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from cgl.node_graphs import Moment
from cgl.strategies._base import Strategy

if TYPE_CHECKING:
    from cgl.settings import Settings

_HISTORY = ("encoder", "update", "condenser", "hops", "ratio", "max_nodes", "width", "epochs", "lr")
_CGC = ("cgc_tau", "cgc_augment")


class CCC(Strategy):
    """Nodes near a change get the embedding of a like node of the condensed past, as more input."""

    fields = (
        *("ccc_history", "ccc_edge_threshold", "ccc_match_threshold"),
        *(f"ccc_{name}" for name in _HISTORY),
        *_CGC,
    )
    refuses: ClassVar = {
        "phishing": "it condenses a graph of labelled nodes, and samples there are subgraphs; "
        "benchmark = nodes reads the same transactions as a node stream"
    }

    def __init__(self, settings: "Settings") -> None:
        from cgl.history.memory import History  # imports torch and scikit-learn

        super().__init__(settings)
        self._history = History(settings)

    @classmethod
    def idle(cls, settings: "Settings") -> set[str]:
        if settings.ccc_history == "none":
            return set(cls.fields) - {"ccc_history"}
        idle = set(_CGC) if settings.ccc_condenser == "random" else set()
        return idle | ({"ccc_hops"} if settings.ccc_history == "all" else set())

    @classmethod
    def extra_inputs(cls, settings: "Settings") -> int:
        return 0 if settings.ccc_history == "none" else settings.ccc_width

    def context(self, moment: Moment) -> np.ndarray | None:
        settings, step = self.settings, moment.step
        if settings.ccc_history == "none":
            return None
        if moment.previous is not None:
            self._history.add(moment.previous, moment.classes, moment.random("history"))
        region = (
            np.arange(len(step.label))
            if settings.ccc_history == "all"
            else step.graph.within(settings.ccc_hops, step.changed)
        )
        context = np.zeros((len(step.label), settings.ccc_width), np.float32)
        context[region] = self._history.recall(step.graph, region)
        return context

    def kept(self) -> int:
        return len(self._history)
