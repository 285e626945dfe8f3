"""One stage of a reference row: a scikit-learn classifier, fitted afresh."""

import time
from typing import Any

import numpy as np
from scipy.sparse import issparse

from cgl.api.context import StageContext
from cgl.api.datasets import Dataset
from cgl.api.samples import Samples, SampleSet, samples_of
from cgl.evaluation.predictions import LEAST_CHANCE, Evaluation
from cgl.randomness import subseed
from cgl.settings import Settings
from cgl.training.stage import StageResult, require_finite, selected, trained_ids, within_task


class ReferenceTrainer:
    """Has the methods of `Trainer`, and needs no engine."""

    scorer = None

    def __init__(self, dataset: Dataset, settings: Settings, seed: int) -> None:
        self._dataset, self._seed = dataset, seed
        self._strategy = settings.make(settings.strategy)
        self._model: Any = None

    def run(self, context: StageContext) -> StageResult:
        """Fit on what the strategy selects, and score everything that is held out so far."""
        strategy, stage, dataset = self._strategy, context.stage, self._dataset
        strategy.stage_context = context
        model = strategy.make_estimator(subseed(self._seed, "weights", stage) % 2**32)
        start, chosen = time.perf_counter(), selected(strategy, context)
        self._model = model.fit(self._inputs(chosen), chosen.labels) if len(chosen) else None
        seconds, found = time.perf_counter() - start, []
        for held, origins, splits in dataset.evaluation(stage, context.step):  # type: ignore[arg-type]
            logits = within_task(self.logits(held), dataset.tasks, origins)
            found.append(Evaluation(stage, origins, splits, held.names, held.y, logits))
        ids = trained_ids(chosen, context.offered)
        return StageResult(stage, found, {}, ids, seconds, 0, len(chosen) + int(strategy.kept()))

    def logits(self, stored: SampleSet) -> np.ndarray:
        """The logarithms of the probabilities that the last stage's classifier gives."""
        logits = np.full((len(stored), self._dataset.classes), -np.inf)
        if self._model is not None and len(stored):
            blind = samples_of(stored)
            blind.labels[:] = -1
            chances = self._model.predict_proba(self._inputs(blind))
            logits[:, self._model.classes_] = np.log(chances + LEAST_CHANCE)
        return logits

    def _inputs(self, samples: Samples) -> Any:
        inputs = self._strategy.estimator_inputs(samples)
        require_finite([inputs.data if issparse(inputs) else inputs], "a feature")
        return inputs
