"""Training on all samples so far: the upper baselines of the class-incremental literature."""

import numpy as np

from cgl import api


class Joint(api.Strategy):
    """Start each stage from fresh weights, and train on all samples so far.

    The loss of stage t is t · L. Where classes count equally and each stage has as many, that is
    the sum of the stages' own losses. `retraining` trains on L, so its weight decay counts for
    more.

    Checked against:
        CGLB 0c72c93, as `results/peers/README.md` describes. From the same weights, the losses and
        weights equal CGLB's up to rounding. CGLB restarts from Xavier's normal weights, and we from
        the model's usual ones. On Cora, CGLB and the grid `cglb` reach an ACC of 96.3 ± 0.6 and
        96.4 ± 0.8 in the task scenario (7 seeds), and of 94.2 ± 0.5 and 94.3 ± 0.6 in the class
        scenario (7 seeds).
    """

    name = "joint"
    display_name = "Joint"
    behaviour_version = 2
    centres = "all"
    restarts = True

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        return offered.weighted(stage * offered.weights)


class Cumulative(api.Strategy):
    """Train on from the last weights, on all samples so far. The loss is L."""

    name = "cumulative"
    display_name = "Cumulative"
    centres = "all"


class MultiTask(api.Strategy):
    """Train on from the last weights, on all graphs so far, each with all the labels that it has.

    Where each column of labels is a task, a graph is one sample whose tasks' losses add up. So an
    epoch takes no longer with many tasks than with one, while `cumulative` passes a graph through
    the model once for each of its labels. Elsewhere the two are the same.

    Checked against:
        The joint training of CGLB 0c72c93, by whole sequences alone, as
        `results/peers/cglb-graphs.md` describes.
    """

    name = "multi_task"
    display_name = "Multi-task"
    sample_kinds = ("subgraph",)
    centres = "all"

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if self.stage_context.tasks is None:
            return offered
        # The last label of each graph stays its own, so that the model meets the new classes.
        last = len(offered) - 1 - np.unique(offered.ids[::-1], return_index=True)[1]
        return offered.subset(last)

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        offered = self.stage_context.offered
        if len(samples) == len(offered):
            return api.Lesson()
        order = np.argsort(samples.ids)
        rows = order[np.searchsorted(samples.ids[order], offered.ids)]
        others = np.zeros((len(samples), self.stage_context.classes))
        others[rows, offered.labels] = offered.weights
        others[np.arange(len(samples)), samples.labels] = 0
        return api.Lesson(api.SoftTargets(others, temperature=1, strength=1, by_task=True))
