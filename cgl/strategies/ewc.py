"""Elastic weight consolidation."""

from typing import ClassVar

from cgl import api
from cgl.strategies._importance import Anchored


class EWC(Anchored):
    """From "Overcoming catastrophic forgetting in neural networks" (Kirkpatrick et al., 2017).

    The loss is L + λ Σ_k Σ_i F^k_i (θ_i − θ^k_i)². θ^k are the weights after stage k, and
    F^k = (∇L)² there has their shape.

    F is taken with dropout off, unless `importance` is `whole`. The penalties of all past stages
    are merged into one with the same gradient, so the cost does not grow with the stages.

    Fields:
        ewc_lambda: λ.

    Checked against:
        CGLB 0c72c93 and BeGin ff3cbdc, as `results/peers/README.md` describes. The authors
        published no code. With `importance = "batch"`, the losses and weights equal those of both
        up to rounding. The default squares each sample's gradient, as the paper's Fisher
        information does. In the task scenario CGLB drops its class weights from the second stage
        on, which we take for a slip and do not follow. On Cora, CGLB and the grid `cglb` reach an
        ACC of 91.6 ± 3.3 and 89.9 ± 4.7 in the task scenario (7 seeds), and of 32.5 ± 0.0 and
        32.7 ± 0.4 in the class scenario (4 seeds).
    """

    name = "ewc"
    display_name = "EWC"
    task_defaults: ClassVar = {"node": {"ewc_lambda": 10.0}}

    class Fields(Anchored.Fields):
        ewc_lambda: float = api.strength(10.0, 0.1, 1e7)

    def strengths(self) -> dict[api.Quantity, float]:
        return {"loss": self.settings.ewc_lambda}
