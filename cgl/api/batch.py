"""One training batch, as a strategy's torch hooks see it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from cgl.api.backend import current_backend

if TYPE_CHECKING:
    from torch import Tensor, nn

    from cgl.api.samples import Samples
    from cgl.api.terms import State


class Outputs(NamedTuple):
    """What a model makes of some samples."""

    logits: Tensor  # [samples, classes]
    embeddings: Any  # [samples, width], or None from a model that gives logits alone


@dataclass(frozen=True)
class Batch:
    """All tensors are on the trial's device, and have a row for each sample of the batch."""

    model: nn.Module  # the one that is being trained
    logits: Tensor
    embeddings: Tensor  # the classifier's input
    labels: Tensor
    weights: Tensor
    rows: Tensor  # the position of each sample among those that `select` returned
    _engine: Any
    _inputs: Any
    _start: State

    def earlier(self, state: State | None = None) -> Outputs:
        """What a frozen model makes of this batch, by default the one that the stage began with."""
        return self._engine.frozen_outputs(self._start if state is None else state, self._inputs)

    def forward(self, samples: Samples) -> Outputs:
        """Run the model that is being trained on other samples, with gradients."""
        engine, _, rows = current_backend().prepared(samples, in_torch=True)
        logits, embeddings = engine.outputs_of_all(self.model)
        return Outputs(logits[rows], None if embeddings is None else embeddings[rows])

    def gradient_on(self, samples: Samples, classes: Sequence[int] | None = None) -> Tensor:
        """The flat gradient of the cross-entropy on other samples, in evaluation mode.

        With `classes`, which must hold the samples' labels, the softmax runs over those alone.
        """
        if classes is not None and not set(samples.labels.tolist()) <= set(classes):
            raise ValueError("gradient_on needs the label of every sample among its classes")
        engine = current_backend().prepared(samples, in_torch=True).engine
        return engine.gradient_of_all(self.model, classes)
