"""The learner of a reference row: a scikit-learn classifier, which each stage fits afresh."""

import time
from typing import Any

import numpy as np
from scipy.sparse import issparse

from cgl.api.context import StageContext
from cgl.api.samples import Samples
from cgl.api.strategy import Estimator
from cgl.data.stream import Features
from cgl.evaluation.predictions import LEAST_CHANCE
from cgl.randomness import subseed
from cgl.training.learner import Learner, Training, require_finite, selected, trained_ids


class EstimatorLearner(Learner):
    """Its state is the data that the classifier was fitted on, since that holds no code."""

    _estimator: Estimator | None = None
    _fitted_on: tuple[int, Features, np.ndarray] | None = None  # the stage, inputs and labels

    def fit(self, goes_on: bool) -> Training:
        strategy, context = self.strategy, self.strategy.stage_context
        estimator = self._new_estimator(context.stage)  # its imports are not timed
        start, chosen = time.perf_counter(), selected(strategy, context)
        if len(chosen):  # or else it stays as it was
            self._fitted_on = context.stage, self._inputs(chosen), chosen.labels
            self._estimator = estimator.fit(*self._fitted_on[1:])
        seconds, held = time.perf_counter() - start, len(chosen) + int(strategy.kept())
        return Training(trained_ids(chosen, context.offered), seconds, held)

    def logits(self, samples: Samples) -> np.ndarray:
        logits = self.untrained_logits(samples)
        if self._estimator is not None:
            chances = self._estimator.predict_proba(self._inputs(samples))
            logits[:, self._estimator.classes_] = np.log(chances + LEAST_CHANCE)
        return logits

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"fitted_on": self._fitted_on}

    def load_state_dict(self, state: dict[str, Any], context: StageContext) -> None:
        super().load_state_dict(state, context)
        self._fitted_on = state["fitted_on"]
        if self._fitted_on:
            stage, inputs, labels = self._fitted_on
            self._estimator = self._new_estimator(stage).fit(inputs, labels)

    def _new_estimator(self, stage: int) -> Estimator:
        return self.strategy.make_estimator(subseed(self._seed, "weights", stage) % 2**32)

    def _inputs(self, samples: Samples) -> Features:
        inputs = self.strategy.estimator_inputs(samples)
        require_finite([np.asarray(inputs.data if issparse(inputs) else inputs)], "a feature")
        return inputs
