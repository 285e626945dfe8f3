"""Dark experience replay, with labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cgl import api
from cgl.strategies._weights import sum_of_means
from cgl.strategies.replay import without_edges

if TYPE_CHECKING:  # reports read the fields, and do without torch
    from torch import Tensor


class DERFields(api.Memory.Fields):
    """The fields of both forms."""

    derpp_alpha: float = api.strength(0.1, 0.01, 1)
    derpp_beta: float = api.strength(0.5, 0.1, 10)


class DERPlusPlus(api.Strategy):
    """From "Dark experience for general continual learning" (Buzzega et al., 2020).

    The loss is L + α · mean((z − z_stored)²) + β L_memory, each of the two on a random batch of the
    memory of its own. After every step, the samples of that step may enter the memory, with the
    logits z_stored that they had in it. So the memory is a uniform sample of all steps so far: it
    serves the current stage too, and can hold a sample twice. Nodes are replayed without edges.

    Checked against:
        aimagelab/mammoth e75a491, around a GCN on Cora. From the same start and the same draws, and
        with all classes' outputs trained from the first stage as there, five epochs at each of
        three stages leave the weights within 2e-5. Over ten seeds ours has an ACC of 70.0 ± 3.0,
        and theirs 68.1 ± 4.8. We follow the code, with three differences. On nodes, a class that
        has not arrived has no logit, so none is stored for it. The replayed batches have the size
        of the step's own. And the memory grows with the classes, unless `memory_per` is `total`. As
        there, L_memory covers all known classes, also in the task scenario.

    Fields:
        memory_budget: How many samples the memory holds, for each of what `memory_per` names. All
            samples then compete for all places.
        derpp_alpha: α.
        derpp_beta: β.
    """

    name = "derpp"
    display_name = "DER++"
    behaviour_version = 2
    Fields = DERFields

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)
        self._seen = np.empty((2, 0), np.int32)  # a column (class, stage) for each pair seen so far

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        classes = np.unique(offered.labels)
        own = np.stack([classes, np.full(len(classes), stage)], dtype=np.int32)
        self._seen = np.hstack([self._seen, own])
        self._places = self.memory.places(*self._seen)
        self._candidates = without_edges(self.stage_context, offered).weighted(1)
        self._random = random
        return offered

    def batch_loss(self, batch: api.Batch) -> Tensor | float:
        loss = self._replayed(batch, self.memory.samples) if self.memory.samples else 0.0
        self._offer(batch)
        return loss

    def after_training(self, state: api.State, samples: api.Samples) -> None:
        self.memory.compact()
        del self._candidates, self._random

    def _replayed(self, batch: api.Batch, held: api.Samples) -> Tensor:
        from torch.nn.functional import cross_entropy

        size, memory = len(batch.labels), self.memory
        first = second = rows = np.arange(len(held))
        if size < len(held):  # one pass serves both batches
            draws = [self._random.choice(len(held), size, replace=False) for _ in range(2)]
            rows, (first, second) = np.unique(draws, return_inverse=True)
            held = held[rows]
        logits = batch.forward(held).logits
        stored = logits.new_tensor(memory.columns["logits"][rows[first]])
        known = stored.isfinite()  # a class that had not arrived has no stored logit
        squares = (logits[first] - stored).where(known, 0).square().sum(dim=1) / known.sum(dim=1)
        labelled = cross_entropy(logits[second], batch.labels.new_tensor(held.labels[second]))
        return self.settings.derpp_alpha * squares.mean() + self.settings.derpp_beta * labelled

    def _offer(self, batch: api.Batch) -> None:
        """Reservoir sampling: each offer draws a random number, and the lowest ones stay."""
        memory, held = self.memory, len(self.memory)
        tickets = np.append(memory.columns.get("tickets", []), self._random.random(len(batch.rows)))
        kept = np.sort(np.argsort(tickets)[: self._places])
        stay, winners = kept[kept < held], kept[kept >= held]
        if len(winners):
            rows, logits = (each.detach().cpu().numpy() for each in (batch.rows, batch.logits))
            memory.keep(stay)
            new = memory.admit(self.stage_context.stage, self._candidates[rows[winners - held]])
            memory.store(new, logits=logits[winners - held], tickets=tickets[winners])


class DERPlusPlusAtStageEnd(api.Strategy):
    """DER++ with the memory of plain replay, which it fills once a stage has been trained.

    The loss is L + α · mean((z − z_stored)²) + β L_memory, where z_stored holds the [memory,
    classes] logits of each kept sample after its own stage. Every epoch replays the whole memory.
    A class that had not arrived by then has no stored logit, and is left out of the mean. Unlike
    `derpp`, it runs on the compiled kernels.

    Checked against:
        No public code has this form.

    Fields:
        derpp_alpha: α.
        derpp_beta: β.
    """

    name = "derpp_stage_end"
    display_name = "DER++ (stage end)"
    Fields = DERFields

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if not (self.memory.samples and len(offered)):
            return offered
        return sum_of_means(offered, self.memory.samples.weighted(1), (1, self.settings.derpp_beta))

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        held = len(self.memory)
        if not held:
            return api.Lesson()
        before = [(len(samples) - held, 0), (0, 0)]  # the stage's own samples have no target
        targets = np.pad(self.memory.columns["logits"], before, constant_values=-np.inf)
        weight = self.settings.derpp_alpha * len(samples) / held
        return api.Lesson(logit_targets=api.LogitTargets(targets, weight))

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        context = self.stage_context
        new = self.memory.admit_random(context.stage, context.offered, context.random("memory"))
        if len(new):
            new = without_edges(context, new)
            self.memory.store(new, logits=new.logits(state))
            self.memory.compact()
