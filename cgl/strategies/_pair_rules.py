"""What the reference rows for links share."""

import numpy as np

from cgl import api


class PairRule(api.Strategy):
    """Scores a pair from the graph before its stage, with no training."""

    sample_kinds = ("pair",)

    def scores(self, graph: api.NodeGraph, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[pairs]: the higher, the likelier a link. Only their order matters."""
        raise NotImplementedError

    def fixed_logits(self, samples: api.Samples) -> np.ndarray:
        return np.column_stack([np.zeros(len(samples)), samples.of_pairs(self.scores)])


class HistoryRule(api.Strategy):
    """Scores a pair from the events before its moment, with no training."""

    sample_kinds = ("pair",)

    def scores(self, pairs: api.Pairs) -> np.ndarray:
        """[pairs]: the higher, the likelier a link. Only their order in single precision counts."""
        raise NotImplementedError

    def fixed_logits(self, samples: api.Samples) -> np.ndarray:
        return np.column_stack([np.zeros(len(samples)), samples.of_histories(self.scores)])
