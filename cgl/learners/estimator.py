"""A scikit-learn classifier as the learner, which each stage fits afresh."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from cgl.api.context import StageContext
from cgl.api.samples import Samples
from cgl.api.strategy import Estimator, Strategy
from cgl.common.arrays import Features
from cgl.common.errors import InputError
from cgl.common.randomness import subseed
from cgl.evaluation.predictions import LEAST_CHANCE
from cgl.learners.base import (
    Learner,
    Training,
    check_selection,
    require_finite,
    selected,
)
from cgl.learners.hashing import Hasher
from cgl.settings import Settings
from cgl.tasks.dataset import Dataset


class EstimatorLearner(Learner):
    """Its state is the data that the classifier was fitted on, since that holds no code."""

    _fitted_on: tuple[int, Features, np.ndarray] | None = None  # the stage, inputs and labels
    _sample_weight: np.ndarray | None = None  # of those, unless all are 1

    def __init__(self, dataset: Dataset, settings: Settings, seed: int) -> None:
        super().__init__(dataset, settings, seed)
        #: Whose `make_estimator` and `estimator_inputs` serve.
        self._maker: Strategy = (
            settings.make(settings.learner) if settings.learner else self.strategy
        )
        self._tasks = dataset.tasks if dataset.estimator_for_each_task else None
        #: One for all classes, or else one for each task, by a hash of what it was fitted on.
        self._estimators: dict[str, Estimator] = {}

    def begin(self, context: StageContext) -> None:
        """The classes are weighted once: by a strategy's own estimator, or else as for a GNN."""
        super().begin(context)
        if self._maker is self.strategy:
            context.offered = context.offered.weighted(1)
        else:
            self._maker.stage_context = replace(context, balanced=False)

    def fit(self, goes_on: bool) -> Training:
        strategy, context = self.strategy, self.strategy.stage_context
        estimator = self._new_estimator(context.stage)  # its imports are not timed
        with self._timed():
            chosen = selected(strategy, context)
            if len(chosen):  # or else it stays as it was
                check_selection(chosen, self._task, context.classes)
                self._fitted_on = context.stage, self._inputs(chosen), chosen.labels.copy()
                self._sample_weight = chosen.weights.copy() if (chosen.weights != 1).any() else None
                self._fit_all(estimator, *self._fitted_on[1:])
            strategy.after_training({}, chosen)
            held = len(chosen) + int(strategy.kept())
            if len(chosen) and goes_on:
                strategy.remember({}, chosen, context.random("order").permutation(len(chosen)))
        ids, (steps, parameters) = self._trained_ids(chosen), strategy.own_costs() or (0, None)
        return Training(ids, self._seconds, held, steps, parameters=parameters)

    def logits(self, samples: Samples) -> np.ndarray:
        logits = self.untrained_logits(samples)
        if self._estimators:
            inputs = self._inputs(samples)
            for estimator in self._estimators.values():
                logits[:, estimator.classes_] = _logits(estimator, inputs)
        return logits

    def state_dict(self) -> dict[str, Any]:
        fitted = {"fitted_on": self._fitted_on, "sample_weight": self._sample_weight}
        return super().state_dict() | fitted

    def load_state_dict(self, state: dict[str, Any], context: StageContext) -> None:
        super().load_state_dict(state, context)
        if self._maker is not self.strategy:
            self.begin(context)
        self._fitted_on, self._sample_weight = state["fitted_on"], state.get("sample_weight")
        if self._fitted_on:
            stage, inputs, labels = self._fitted_on
            self._fit_all(self._new_estimator(stage), inputs, labels)

    def _fit_all(self, estimator: Estimator, inputs: Features, labels: np.ndarray) -> None:
        """Fit `estimator`, or else one for each task.

        A task's own is seeded by the stage that brings the task. So a built-in one would come out
        the same from the same samples, and is kept.
        """
        weights = self._sample_weight
        if self._tasks is None:
            self._estimators = {"": self._fitted(estimator, inputs, labels, weights)}
            return
        kept = {} if self._settings.has_plugin_learner else self._estimators
        self._estimators = {}
        for task in np.unique(self._tasks[labels]).tolist():
            rows = np.flatnonzero(self._tasks[labels] == task)
            own = inputs[rows], labels[rows], None if weights is None else weights[rows]
            key = Hasher()(*own)
            self._estimators[key] = (
                kept[key] if key in kept else self._fitted(self._new_estimator(task + 1), *own)
            )

    def _fitted(
        self, estimator: Estimator, inputs: Features, labels: np.ndarray, weights: np.ndarray | None
    ) -> Estimator:
        if self._maker is not self.strategy and labels.min() == labels.max():
            from sklearn.dummy import DummyClassifier

            estimator = DummyClassifier()  # many classifiers refuse a single class
        if weights is None:
            return estimator.fit(inputs, labels)
        if "sample_weight" not in inspect.signature(estimator.fit).parameters:
            raise InputError(
                f"{self._settings.strategy.name} or the benchmark weights the samples, but the fit "
                f"of {type(estimator).__name__} takes no sample_weight"
            )
        return estimator.fit(inputs, labels, sample_weight=weights)

    def _new_estimator(self, stage: int) -> Estimator:
        return self._maker.make_estimator(subseed(self._seed, "weights", stage) % 2**32)

    def _inputs(self, samples: Samples) -> Features:
        inputs = self._maker.estimator_inputs(samples)
        require_finite([np.asarray(inputs.data if issparse(inputs) else inputs)], "a feature")
        return inputs


def _logits(estimator: Any, inputs: Features) -> np.ndarray:
    """[samples, its classes]. A classifier with no probabilities, such as an SVM, has margins."""
    if hasattr(estimator, "predict_proba"):
        return np.log(estimator.predict_proba(inputs) + LEAST_CHANCE)
    margins = estimator.decision_function(inputs)
    return margins if margins.ndim == 2 else np.column_stack([np.zeros(len(margins)), margins])
