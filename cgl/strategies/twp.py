"""Topology-aware weight preserving, as its authors' code has it and as their paper has it."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from cgl import api
from cgl.strategies._importance import Anchored, with_anchor


class TWPFields(api.Fields):
    """The strengths that both forms have."""

    twp_lambda_loss: float = api.strength(0.01, 0.01, 1e7)
    twp_lambda_topology: float = api.strength(0.01, 0.01, 1e7)


class TwoStrengths(api.Strategy):
    """What both forms share.

    Fields:
        twp_lambda_loss: λ_l.
        twp_lambda_topology: λ_t.
    """

    Fields = TWPFields

    def strengths(self) -> dict[api.Quantity, float]:
        """The strength of each of the two importances."""
        return {
            "loss": self.settings.twp_lambda_loss,
            "topology": self.settings.twp_lambda_topology,
        }


class TWP(TwoStrengths):
    """From "Overcoming catastrophic forgetting in graph neural networks" (Liu et al., 2021).

    The loss is 2 L + Σ_k Σ_i (λ_l (∇L)² + λ_t (∇L + ∇‖a‖₂)²)^k_i (θ_i − θ^k_i)², where a holds one
    layer's [edges, heads] coefficients and the gradients are those of a whole batch. This is what
    the authors' code computes: it does not clear the gradient of L before its second backward pass,
    neither in training nor for the importances, and its β term has no gradient. `twp_formula`
    follows the paper instead.

    For GAT and GATv2, a is the attention of the first layer, with the self-loops. For the other
    GNNs it is softmax_j(h_jᵀ tanh h_i). There GCN and GraphSAGE use h = xW and a LeakyReLU with a
    slope of 0.2, `gcn_sum` the output of its first layer, and GIN the input of its second.

    Checked against:
        CGLB 0c72c93 and BeGin ff3cbdc, as `results/peers/README.md` describes. The authors' code,
        hhliu79/TWP f4dc9f5, has the same steps as CGLB's. With `gcn_sum` and the edges between
        stages dropped, the losses and weights equal CGLB's up to rounding. They equal BeGin's only
        without the topology term, whose coefficients it takes from inputs that are scaled by
        degree. Theirs cover the whole graph, and ours the edges that the training nodes and the
        stage's new nodes depend on. We follow the code, and not the paper. On Cora, CGLB and the
        grid `cglb` reach an ACC of 96.0 ± 1.1 and 95.1 ± 1.1 in the task scenario (7 seeds), and of
        33.0 ± 0.2 and 32.9 ± 0.4 in the class scenario (3 seeds). On Amazon Computers, the authors'
        code and the grid `twp-amazon` reach an ACC of 89.2 ± 4.4 and 95.0 ± 0.4 (3 seeds), where
        they publish 97.3 ± 0.6. `results/peers/twp-amazon.md` lists the differences.
    """

    name = "twp"
    display_name = "TWP"
    behaviour_version = 2
    task_defaults: ClassVar = {"node": {"twp_lambda_loss": 1e4, "twp_lambda_topology": 1e4}}

    pull: api.Pull | None = None

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        return offered.weighted(2 * offered.weights)

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        return api.Lesson(pull=self.pull)

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        samples = samples.weighted(samples.weights / 2)
        if strength := self.strengths().get("loss"):
            importance = samples.importance(state, "loss", order)
            self.pull = with_anchor(self.pull, strength, importance, state)
        if strength := self.strengths().get("topology"):
            samples = self._with_the_other_new_nodes(samples)
            order = self.stage_context.random("topology").permutation(len(samples))
            importance = samples.importance(state, "loss+topology", order)
            self.pull = with_anchor(self.pull, strength, importance, state)

    def _with_the_other_new_nodes(self, samples: api.Samples) -> api.Samples:
        """Add them with the weight 0: the coefficients then cover the graph, and L is unchanged."""
        if (step := self.stage_context.step) is None:
            return samples
        rows = np.setdiff1d(np.arange(step.first_new, len(step.graph)), samples.nodes)
        others = self.stage_context.nodes(rows).weighted(0)
        others = replace(others, labels=np.full(len(others), samples.labels[0]))
        return samples.weighted(samples.weights * (1 + len(others) / len(samples))) + others


class TWPFormula(TwoStrengths, Anchored):
    """From "Overcoming catastrophic forgetting in graph neural networks" (Liu et al., 2021).

    The loss is L + Σ_k Σ_i (λ_l (∇L)² + λ_t (∇‖a‖₂)²)^k_i (θ_i − θ^k_i)² + β ‖∇L‖₁, where a holds
    one layer's [edges, heads] coefficients. The two importances come from separate passes, and the
    β term is differentiated, so each of the three strengths acts, and acts alone.

    Fields:
        twp_beta: β. Above 0 it needs second derivatives, and so the `torch` engine.

    Checked against:
        No public code that we know has this form.
    """

    name = "twp_formula"
    display_name = "TWP (formula)"
    task_defaults: ClassVar = {"node": {"twp_lambda_loss": 10.0, "twp_lambda_topology": 1.0}}
    torch_fields = ("twp_beta",)

    class Fields(TWPFields, Anchored.Fields):
        twp_beta: float = api.Field(0.0, ge=0)

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        return api.Lesson(pull=self.pull, gradient_l1=self.settings.twp_beta)
