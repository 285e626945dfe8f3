"""A model that is never updated."""

import numpy as np

from cgl import api


class Frozen(api.Strategy):
    """Train once, in the first stage that has two classes, and never again. The loss is L.

    Any stages before it train too, each on all samples so far. Tested on the future, it shows how
    fast a model decays.
    """

    name = "frozen"
    display_name = "Frozen"
    centres = "all"

    done = False

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if self.done:
            return offered[:0]
        self.done = len(np.unique(offered.labels)) > 1
        return offered
