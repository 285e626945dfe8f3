"""A reference row for links that prefers busy nodes, and forgets gradually."""

import numpy as np

from cgl import api
from cgl.strategies._pair_rules import HistoryRule


class DecayedPopularity(HistoryRule):
    """A pair scores the number of its target's events, each weighted by how recent it is.

    Fields:
        popularity_half_life: An event's weight halves with every so many edges of the stream.
    """

    name = "decayed_popularity"
    display_name = "Decayed popularity"

    class Fields(api.Fields):
        popularity_half_life: float = api.strength(1000.0, 100.0, 10_000.0, gt=0)

    def scores(self, pairs: api.Pairs) -> np.ndarray:
        activity = pairs.activity("target", self.settings.popularity_half_life)
        return np.log2(np.maximum(activity, np.finfo(float).tiny))  # or old ones would round to 0
