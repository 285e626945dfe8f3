"""Gradient episodic memory."""

from typing import Literal

import numpy as np

from cgl import api


class GEMAllClasses(api.Strategy):
    """From "Gradient episodic memory for continual learning" (Lopez-Paz and Ranzato, 2017).

    As `gem`, but each memory's loss covers all classes that are known now. So it also keeps a new
    class from taking over the old ones, which makes it far stronger where classes arrive in turn.
    A kept sample has the weight that it had in training.

    Fields:
        gem_margin: The lower bound on v.

    Checked against:
        BeGin ff3cbdc, as `results/peers/README.md` describes. With the same memory, the losses and
        weights equal BeGin's up to rounding. BeGin divides one budget among all stages.
    """

    name = "gem_all_classes"
    display_name = "GEM (all classes)"
    _by_epoch = False

    class Fields(api.Memory.Fields):
        memory_per: api.MemoryPer = "stage"
        gem_margin: float = api.strength(0.5, 0.05, 5)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)
        self._by_stage: dict[int, api.Samples] = {}  # each stage's memory, which gives a row of G

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        context, memory = self.stage_context, self.memory
        if memory.per == "stage":
            memory.store(memory.admit(context.stage, self._chosen(samples, order)))
        else:
            memory.store(memory.admit_random(context.stage, samples, context.random("memory")))
        held, stages = memory.samples or samples[:0], np.unique(memory.stages).tolist()
        self._by_stage = {stage: self._weighted(held[memory.stages == stage]) for stage in stages}

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        if not self._by_stage:
            return api.Lesson()
        memories, classes = [*self._by_stage.values()], [*map(self._classes, self._by_stage)]
        projection = api.Projection(memories, self.settings.gem_margin, classes, self._by_epoch)
        return api.Lesson(projection=projection)

    def kept(self) -> int:
        return len(self.memory)

    def _chosen(self, samples: api.Samples, order: np.ndarray) -> api.Samples:
        """The samples that a stage keeps, where the budget is for each stage."""
        return samples.subset(order[: self.memory.budget])

    def _weighted(self, memory: api.Samples) -> api.Samples:
        """One stage's memory, with the weights that its loss gives them."""
        return memory

    def _classes(self, stage: int) -> list[int] | None:
        """The classes that the loss of a stage's memory covers, or `None` for all."""
        return None


class GEM(GEMAllClasses):
    """From "Gradient episodic memory for continual learning" (Lopez-Paz and Ranzato, 2017).

    Keeps samples of each stage, on that stage's graph. The [stages, weights] matrix G holds their
    gradients. A gradient g that points against one of them becomes g + Gᵀv, where v ≥ margin
    minimises ½ vᵀ(GGᵀ + 0.001 I)v + (Gg)ᵀv. As in CGLB, a memory's loss covers the classes that
    were known at its own stage, so nothing keeps a later class from taking over.

    Fields:
        gem_sampler: `random` is the rule of CGLB's mini-batch code, whose memory is balanced by
            class if the benchmark is. `full_batch` is that of its full-batch code. In the task
            scenario this draws with replacement. Elsewhere it takes the first samples in order of
            class, which are often of one class, and does not balance them.

    Checked against:
        CGLB 0c72c93 and BeGin ff3cbdc, as `results/peers/README.md` describes. With the same
        memory, the losses and weights equal CGLB's up to rounding. BeGin has `gem_all_classes`
        instead. In the task scenario CGLB drops its class weights from the second stage on, which
        we take for a slip and do not follow. Its mini-batch code and the authors' own code, which
        is for images, were not run. On Cora, CGLB and the grid `cglb` reach an ACC of 90.9 ± 8.1
        and 93.8 ± 1.0 in the task scenario (7 seeds), and of 32.4 ± 0.3 and 32.7 ± 0.5 in the class
        scenario (4 seeds).
    """

    name = "gem"
    display_name = "GEM"
    behaviour_version = 2
    unused_fields = (({"memory_per": ["class", "class_and_stage", "total"]}, ["gem_sampler"]),)

    class Fields(GEMAllClasses.Fields):
        gem_sampler: Literal["random", "full_batch"] = "random"

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self._known: dict[int, list[int]] = {}  # the classes after each stage

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        known = ~np.isneginf(samples[:1].logits(state)[0])
        self._known[self.stage_context.stage] = np.flatnonzero(known).tolist()
        super().remember(state, samples, order)

    def _chosen(self, samples: api.Samples, order: np.ndarray) -> api.Samples:
        context = self.stage_context
        if self.settings.gem_sampler == "random":
            return super()._chosen(samples, order)
        if context.tasks is not None:
            return samples[context.random("memory").integers(len(samples), size=self.memory.budget)]
        return super()._chosen(samples, order[np.argsort(samples.labels[order], kind="stable")])

    def _weighted(self, memory: api.Samples) -> api.Samples:
        context = self.stage_context
        by_class = self.settings.gem_sampler == "random" or context.tasks is not None
        return memory.class_balanced() if by_class and context.balanced else memory.weighted(1)

    def _classes(self, stage: int) -> list[int]:
        return self._known[stage]


class GEMByEpoch(GEM):
    """From "CGLB: benchmark tasks for continual graph learning" (Zhang, Song and Tao, 2022).

    As `gem`, but G is taken once at the start of each epoch, as in CGLB's code for molecules. With
    many stages or many batches that is several times faster.

    Checked against:
        CGLB 0c72c93, whose GEM we read and could not run to its end. Where each column of labels is
        a task, it draws another memory in every epoch, which we take for a slip. With a fixed one
        of 100, this form does worse than naive on Tox21 (`results/peers/cglb-graphs.md`).
    """

    name = "gem_by_epoch"
    display_name = "GEM (by epoch)"
    sample_kinds = ("subgraph",)
    _by_epoch = True
