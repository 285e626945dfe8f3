"""The learner of a reference row: a scikit-learn classifier, which each stage fits afresh."""

import inspect
import time
from typing import Any

import numpy as np
from scipy.sparse import issparse

from cgl.api.context import StageContext
from cgl.api.samples import Samples
from cgl.api.strategy import Estimator
from cgl.common.arrays import Features
from cgl.common.errors import InputError
from cgl.common.randomness import subseed
from cgl.evaluation.predictions import LEAST_CHANCE
from cgl.training.learner import (
    Learner,
    Training,
    check_selection,
    require_finite,
    selected,
    trained_ids,
)


class EstimatorLearner(Learner):
    """Its state is the data that the classifier was fitted on, since that holds no code."""

    _estimator: Estimator | None = None
    _fitted_on: tuple[int, Features, np.ndarray] | None = None  # the stage, inputs and labels
    _sample_weight: np.ndarray | None = None  # of those, unless all are 1

    def begin(self, context: StageContext) -> None:
        """Estimators weight classes in ways of their own, so the benchmark's weights stay out."""
        context.offered = context.offered.weighted(1)
        super().begin(context)

    def fit(self, goes_on: bool) -> Training:
        strategy, context = self.strategy, self.strategy.stage_context
        estimator = self._new_estimator(context.stage)  # its imports are not timed
        start, chosen = time.perf_counter(), selected(strategy, context)
        if len(chosen):  # or else it stays as it was
            check_selection(chosen, context.classes)
            self._fitted_on = context.stage, self._inputs(chosen), chosen.labels.copy()
            self._sample_weight = chosen.weights.copy() if (chosen.weights != 1).any() else None
            self._estimator = self._fitted(estimator, *self._fitted_on[1:])
        strategy.after_training({}, chosen)
        held = len(chosen) + int(strategy.kept())
        if len(chosen) and goes_on:
            strategy.remember({}, chosen, context.random("order").permutation(len(chosen)))
        seconds, ids = time.perf_counter() - start, trained_ids(chosen, context.offered)
        steps, parameters = strategy.own_costs() or (0, None)
        return Training(ids, seconds, held, steps, parameters=parameters)

    def logits(self, samples: Samples) -> np.ndarray:
        logits = self.untrained_logits(samples)
        if self._estimator is not None:
            chances = self._estimator.predict_proba(self._inputs(samples))
            logits[:, self._estimator.classes_] = np.log(chances + LEAST_CHANCE)
        return logits

    def state_dict(self) -> dict[str, Any]:
        fitted = {"fitted_on": self._fitted_on, "sample_weight": self._sample_weight}
        return super().state_dict() | fitted

    def load_state_dict(self, state: dict[str, Any], context: StageContext) -> None:
        super().load_state_dict(state, context)
        self._fitted_on, self._sample_weight = state["fitted_on"], state.get("sample_weight")
        if self._fitted_on:
            stage, inputs, labels = self._fitted_on
            self._estimator = self._fitted(self._new_estimator(stage), inputs, labels)

    def _fitted(self, estimator: Estimator, inputs: Features, labels: np.ndarray) -> Estimator:
        if self._sample_weight is None:
            return estimator.fit(inputs, labels)
        if "sample_weight" not in inspect.signature(estimator.fit).parameters:
            raise InputError(
                f"{self._settings.strategy.name} weights its samples in select, but the fit of "
                f"{type(estimator).__name__} takes no sample_weight"
            )
        return estimator.fit(inputs, labels, sample_weight=self._sample_weight)

    def _new_estimator(self, stage: int) -> Estimator:
        return self.strategy.make_estimator(subseed(self._seed, "weights", stage) % 2**32)

    def _inputs(self, samples: Samples) -> Features:
        inputs = self.strategy.estimator_inputs(samples)
        require_finite([np.asarray(inputs.data if issparse(inputs) else inputs)], "a feature")
        return inputs
