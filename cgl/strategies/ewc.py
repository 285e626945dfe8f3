"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

from cgl.lesson import Quantity
from cgl.strategies._base import Anchored


class EWC(Anchored):
    """L + λ Σ_k Σ_i F^k_i (θ_i − θ^k_i)², where F^k = (∇L)² at the weights θ^k after stage k."""

    fields = ("ewc_lambda", "importance", "importance_nodes")

    def strengths(self) -> dict[Quantity, float]:
        return {"loss": self.settings.ewc_lambda}
