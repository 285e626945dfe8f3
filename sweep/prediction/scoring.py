"""Score accounts with one seed's model, and with trees that say how like labelled ones they are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from cgl.common.arrays import UNLABELLED
from cgl.graphs.sample_set import SampleSet
from cgl.tasks.dataset import Dataset
from cgl.training.loop import StageSequence
from sweep.prediction.calibration import Resemblance, phishing_chance
from sweep.prediction.models import Models

FEWEST_UNLABELLED = 50  # for the trees to be fitted


class Scores(NamedTuple):
    """The parts of some accounts' scores. `model` is NaN for an account that was not scored."""

    model: np.ndarray  # the model's own output for phishing, from 0 to 1
    resemblance: np.ndarray  # the account's `Resemblance`

    @property
    def combined(self) -> np.ndarray:
        """The log-odds of their product."""
        return np.asarray(logit(self.model * self.resemblance))


class Scorer:
    """Fits the trees, and scores the labelled accounts, the `sample` and the `wanted` ones.

    Args:
        sample: A mask of the unlabelled accounts that the trees are fitted on.
        wanted: A mask of those to rank.
    """

    def __init__(
        self,
        models: Models,
        dataset: Dataset,
        model: StageSequence,
        seed: int,
        sample: np.ndarray,
        wanted: np.ndarray,
    ) -> None:
        self.models, self._dataset, self._model, self._seed = models, dataset, model, seed
        plan = models.plan
        self._half = (plan.tickets("half") < 0.5).astype(np.int8)
        labelled, size = plan.label != UNLABELLED, len(plan.label)
        #: Of every account of the network.
        self.scores = Scores(np.full(size, np.nan), np.ones(size))

        pieces = [(at, *self.inputs(samples)) for at, samples in self.samples(sample | labelled)]
        at, chances, x = map(np.concatenate, zip(*pieces, strict=True))
        self._trees: Resemblance | None = None
        if (unlabelled := sample[at]).sum() >= FEWEST_UNLABELLED:
            taught = (labelled & ~plan.held_out)[at]
            self._trees = Resemblance(x[taught], x[unlabelled], self._half[at][unlabelled], seed)
        self.scores.model[at], self.scores.resemblance[at] = self.of(at, chances, x)
        for at, samples in self.samples(wanted & ~(sample | labelled)):
            self.scores.model[at], self.scores.resemblance[at] = self.of(at, *self.inputs(samples))

    def samples(self, accounts: np.ndarray) -> Iterator[tuple[np.ndarray, SampleSet]]:
        """For a mask of accounts, some at a time: their positions and their samples."""
        models, position = self.models, self.models.plan.names.get_indexer

        def is_chosen(names: np.ndarray, labels: np.ndarray) -> np.ndarray:
            return accounts[position(names)]

        fields = models.settings.benchmark.fields
        for samples in models.benchmark.to_rank(fields, self._dataset, self._seed, is_chosen):
            if len(samples):
                yield position(samples.names), samples

    def inputs(self, samples: SampleSet) -> tuple[np.ndarray, np.ndarray]:
        """The model's outputs, and what the trees read: the features, and those of a step away."""
        every = np.arange(len(samples))
        x = np.hstack([np.asarray(samples.propagated(steps, every)) for steps in (0, 1)])
        return phishing_chance(self._model.logits(samples)), x

    def of(self, at: np.ndarray, chances: np.ndarray, x: np.ndarray) -> Scores:
        """The scores of the accounts at these positions, from their `inputs`."""
        return Scores(chances, self._trees(x, self._half[at]) if self._trees else np.ones(len(at)))
