"""Topology-aware weight preserving (Liu, Yang and Wang, 2021)."""

from cgl.lesson import Engine, Lesson, Quantity, State
from cgl.strategies._base import Anchored


class TWP(Anchored):
    """L + Σ_k Σ_i (λ_l (∇L)² + λ_t (∇‖a‖₂)²)^k_i (θ_i − θ^k_i)² + β ‖∇L‖₁.

    a holds the model's edge coefficients. The two importances come from separate passes, and the
    β term is differentiated, so each of the three strengths acts, and acts alone.
    """

    fields = ("twp_lambda_loss", "twp_lambda_topology", "twp_beta", "importance")

    def strengths(self) -> dict[Quantity, float]:
        return {
            "loss": self.settings.twp_lambda_loss,
            "topology": self.settings.twp_lambda_topology,
        }

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        return Lesson(pull=self.pull, gradient_l1=self.settings.twp_beta)
