"""Fine-tuning: the lower baseline."""

from cgl import api


class Naive(api.Strategy):
    """Train on from the last weights, on the stage's new samples alone. The loss is L.

    Checked against:
        CGLB 0c72c93 and BeGin ff3cbdc, as `results/peers/README.md` describes. From the same
        weights, the losses and weights equal those of both up to rounding. On Cora, CGLB and the
        grid `cglb` reach an ACC of 93.0 ± 3.0 and 89.2 ± 6.3 in the task scenario (7 seeds), and of
        32.5 ± 0.0 and 32.4 ± 0.2 in the class scenario (4 seeds).
    """

    name = "naive"
    display_name = "Naive"
