"""Topology-aware weight preserving (Liu, Yang and Wang, 2021)."""

from typing import TYPE_CHECKING

from cgl.lesson import Engine, Lesson, Quantity, State
from cgl.strategies._base import Anchored

if TYPE_CHECKING:
    from cgl.settings import Settings


class TWP(Anchored):
    """L + Σ_k Σ_i (λ_l (∇L)² + λ_t (∇‖a‖₂)²)^k_i (θ_i − θ^k_i)² + β ‖∇L‖₁.

    a holds the model's edge coefficients. The two importances come from separate passes, and the
    β term is differentiated, so each of the three strengths acts, and acts alone.
    """

    fields = (
        *("twp_lambda_loss", "twp_lambda_topology", "twp_beta"),
        *("importance", "importance_nodes"),
    )

    @classmethod
    def needs_torch(cls, settings: "Settings") -> str:
        return "twp_beta above 0 needs second derivatives" if settings.twp_beta > 0 else ""

    def strengths(self) -> dict[Quantity, float]:
        return {
            "loss": self.settings.twp_lambda_loss,
            "topology": self.settings.twp_lambda_topology,
        }

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        return Lesson(pull=self.pull, gradient_l1=self.settings.twp_beta)
