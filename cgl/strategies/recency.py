"""A reference row for links that prefers the pairs which met last."""

import numpy as np

from cgl import api
from cgl.strategies._pair_rules import HistoryRule


class Recency(HistoryRule):
    """Pairs are ranked by their last contact in either direction, the latest first.

    Ties, among them all pairs that have never met, go by the last event of the target.
    """

    name = "recency"
    display_name = "Recency"

    def scores(self, pairs: api.Pairs) -> np.ndarray:
        contact, event = pairs.latest("pair", 1), pairs.latest("target", 1)
        idle = np.where(event.present, event.ages, 2.0**40)[:, 0]
        age = contact.ages[:, 0]  # at least `idle`, since a contact is an event of the target
        return np.where(contact.present[:, 0], 1 / (1 + age + idle / (1 + age)), -idle)
