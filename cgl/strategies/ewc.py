"""Elastic weight consolidation."""

from typing import ClassVar

from cgl import api
from cgl.strategies._importance import Anchored


class EWC(Anchored):
    """From "Overcoming catastrophic forgetting in neural networks" (Kirkpatrick et al., 2017).

    The loss is L + λ Σ_k Σ_i F^k_i (θ_i − θ^k_i)². θ^k are the weights after stage k, and
    F^k = (∇L)² there has their shape.

    Fields:
        ewc_lambda: λ. docs/strategies.md says how its defaults were calibrated.
    """

    name = "ewc"
    display_name = "EWC"
    node_defaults: ClassVar = {"ewc_lambda": 10.0}

    class Fields(Anchored.Fields):
        ewc_lambda: float = api.Field(10.0, ge=0)

    def strengths(self) -> dict[api.Quantity, float]:
        return {"loss": self.settings.ewc_lambda}
