"""Learning without forgetting."""

from typing import ClassVar

import numpy as np
from scipy.special import softmax

from cgl import api


class LwF(api.Strategy):
    """From "Learning without forgetting" (Li and Hoiem, 2016).

    The loss is L + λ · mean(−Σ_c softmax(z_old / τ)_c · log softmax(z / τ)_c) over the old classes,
    with no τ² factor. z_old holds the [samples, classes] logits of the last stage's model, in
    evaluation mode, on the current samples. In the task scenario, each old task has a term of its
    own, whose softmax runs over that task's classes.

    Fields:
        lwf_lambda: λ.
        lwf_temperature: τ.

    Checked against:
        CGLB 0c72c93 and BeGin ff3cbdc, as `results/peers/README.md` describes. From the same
        weights, the losses and weights equal those of both up to rounding. CGLB gives LwF alone
        Kaiming's starting weights, and we start all strategies alike. The authors' own code, which
        is for images, was not run. On Cora, CGLB and the grid `cglb` reach an ACC of 90.0 ± 7.0 and
        87.2 ± 7.5 in the task scenario (7 seeds), and of 32.8 ± 0.6 and 32.5 ± 0.0 in the class
        scenario (3 seeds).
    """

    name = "lwf"
    display_name = "LwF"
    behaviour_version = 2
    task_defaults: ClassVar = {"node": {"lwf_lambda": 1.0}}

    class Fields(api.Fields):
        lwf_lambda: float = api.strength(1.0, 0.001, 10)
        lwf_temperature: float = api.strength(2.0, 1, 20, gt=0)

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        if stage == 1 or np.isneginf(logits := samples.logits(state)).all():  # no class is known
            return api.Lesson()
        temperature = self.settings.lwf_temperature
        if (tasks := self.stage_context.tasks) is None:
            teacher = softmax(logits / temperature, axis=1)
        else:
            teacher = np.zeros(logits.shape)
            for own in (tasks == task for task in range(1, stage)):
                teacher[:, own] = softmax(logits[:, own] / temperature, axis=1)
        strength = self.settings.lwf_lambda
        return api.Lesson(api.SoftTargets(teacher, temperature, strength, by_task=True))
