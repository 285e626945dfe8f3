"""Training on all samples so far: the upper baselines of the class-incremental literature."""

import numpy as np

from cgl import api


class Joint(api.Strategy):
    """Start each stage from fresh weights, and train on all samples so far.

    The loss of stage t is t · L. Where classes count equally and each stage has as many, that is
    the sum of the stages' own losses. `retraining` trains on L, so its weight decay counts for
    more.

    Checked against:
        CGLB 0c72c93, as `results/peers/README.md` describes. From the same weights, the losses and
        weights equal CGLB's up to rounding. CGLB restarts from Xavier's normal weights, and we from
        the model's usual ones. On Cora, CGLB and the grid `cglb` reach an ACC of 96.3 ± 0.6 and
        96.4 ± 0.8 in the task scenario (7 seeds), and of 94.2 ± 0.5 and 94.3 ± 0.6 in the class
        scenario (7 seeds).
    """

    name = "joint"
    display_name = "Joint"
    behaviour_version = 2
    centres = "all"
    restarts = True

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        return offered.weighted(stage * offered.weights)


class Cumulative(api.Strategy):
    """Train on from the last weights, on all samples so far. The loss is L."""

    name = "cumulative"
    display_name = "Cumulative"
    centres = "all"
