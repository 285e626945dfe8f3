"""Topology-aware weight preserving."""

from typing import ClassVar

from cgl import api
from cgl.strategies._importance import Anchored


class TWP(Anchored):
    """From "Overcoming catastrophic forgetting in graph neural networks" (Liu et al., 2021).

    The loss is L + Σ_k Σ_i (λ_l (∇L)² + λ_t (∇‖a‖₂)²)^k_i (θ_i − θ^k_i)² + β ‖∇L‖₁, where a holds
    one layer's [edges, heads] coefficients. The two importances come from separate passes, and the
    β term is differentiated, so each of the three strengths acts, and acts alone.

    Fields:
        twp_lambda_loss: λ_l.
        twp_lambda_topology: λ_t.
        twp_beta: β. Above 0 it needs second derivatives, and so the `torch` engine.
    """

    name = "twp"
    display_name = "TWP"
    node_defaults: ClassVar = {"twp_lambda_loss": 10.0, "twp_lambda_topology": 1.0}
    torch_fields = ("twp_beta",)

    class Fields(Anchored.Fields):
        twp_lambda_loss: float = api.Field(0.01, ge=0)
        twp_lambda_topology: float = api.Field(0.01, ge=0)
        twp_beta: float = api.Field(0.0, ge=0)

    def strengths(self) -> dict[api.Quantity, float]:
        return {
            "loss": self.settings.twp_lambda_loss,
            "topology": self.settings.twp_lambda_topology,
        }

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        return api.Lesson(pull=self.pull, gradient_l1=self.settings.twp_beta)
