"""Memory aware synapses."""

from typing import ClassVar

import numpy as np

from cgl import api
from cgl.strategies._importance import UsesImportance


class MAS(UsesImportance):
    """From "Memory aware synapses: learning what (not) to forget" (Aljundi et al., 2018).

    The loss is L + λ Σ_i Ω_i (θ_i − θ^last_i)². Ω has the shape of the weights. It is the mean of
    (∇ mean(z²))² over the past stages, weighted by their numbers of samples, for the logits z.
    In the task scenario, z holds the logits of the stage's own classes.

    Fields:
        mas_lambda: λ.

    Checked against:
        CGLB 0c72c93 and BeGin ff3cbdc, as `results/peers/README.md` describes. With `importance =
        "batch"`, the losses and weights equal CGLB's up to rounding. The paper and BeGin take the
        absolute gradient, and we follow CGLB in squaring it. The default takes each sample's
        gradient, as the paper does. The authors' own code, which is for images, was not run. On
        Cora, CGLB and the grid `cglb` reach an ACC of 96.4 ± 0.6 and 95.8 ± 0.6 in the task
        scenario (7 seeds), and of 32.4 ± 1.1 and 32.4 ± 0.5 in the class scenario (4 seeds).
    """

    name = "mas"
    display_name = "MAS"
    behaviour_version = 2
    task_defaults: ClassVar = {"node": {"mas_lambda": 0.01}}

    class Fields(UsesImportance.Fields):
        mas_lambda: float = api.strength(0.1, 0.001, 1e4)

    seen = 0
    total: api.State | None = None

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        if self.total is None:
            return api.Lesson()
        scale = self.settings.mas_lambda / self.seen
        stiffness = {name: scale * each for name, each in self.total.items()}
        return api.Lesson(pull=api.Pull(stiffness, state))

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        if (tasks := self.stage_context.tasks) is not None:
            state = state | {"classify.known": tasks == self.stage_context.stage}
        new, old = self.importance("output", state, samples, order), self.total or {}
        self.total = {name: old.get(name, 0) + len(samples) * each for name, each in new.items()}
        self.seen += len(samples)
