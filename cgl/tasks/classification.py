"""What the tasks share that give each held-out sample a class: scoring it, and predicting it."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.special import softmax

from cgl.common.errors import InputError
from cgl.evaluation.metrics import accuracy
from cgl.evaluation.predictions import Evaluation, within_task
from cgl.evaluation.scoring import stage_metrics
from cgl.graphs.node_graph import Step
from cgl.graphs.sample_set import SampleSet
from cgl.tasks.base import Query, Scores, Scoring, Task, Wanted
from cgl.tasks.dataset import Dataset


class HeldOut(NamedTuple):
    """Samples that are scored together."""

    samples: SampleSet
    origins: np.ndarray  # the stage, from 1, that each came from, which can be a later one
    splits: np.ndarray  # "val" or "test" for each


class ClassDataset(Dataset):
    """Its held-out samples are classified."""

    @abstractmethod
    def evaluation(self, stage: int, step: Step | None) -> Iterator[HeldOut]:
        """All that is classified after this stage's training."""

    def unlabelled(self, wanted: Wanted) -> SampleSet:
        """The wanted samples as the last stage has them, to be predicted."""
        raise InputError("this benchmark has no unlabelled samples to rank")

    def check_ranking(self, query: Query) -> None:
        """Before any training, raise `InputError` if `ranking` could not answer."""

    def ranking(self, query: Query, names: np.ndarray, logits: np.ndarray) -> pd.DataFrame:
        """The table of `sweep.predict`, from the [seeds, samples, classes] logits."""
        classes = [*map(str, query.benchmark.classes)]
        return ranked(names, logits, classes, query.options["of_class"])


class ClassScoring(Scoring):
    """Keeps the logits of every held-out sample, from which all metrics follow."""

    dataset: ClassDataset

    def forward_transfer(self) -> tuple[float, float] | None:
        context = self.context
        if context.stage == 1 or self.dataset.classes_are_new:
            return None
        for samples, origins, splits in self._held_out:
            if (own := (origins == context.stage) & (splits == "test")).any():
                y, balanced = samples.y[own], context.balanced
                before = accuracy(self.model.logits(samples)[own], y, balanced)
                untrained = self.model.untrained_logits(samples)[own]
                if np.isneginf(untrained).all():  # it knows no class, so it guesses
                    return before, 1 / context.classes
                return before, accuracy(untrained, y, balanced)
        return None

    def scores(self) -> Scores:
        found, stage = [], self.context.stage
        for (samples, origins, splits), logits in zip(self._held_out, self._logits(), strict=True):
            logits = within_task(logits, self.dataset.tasks, origins)
            found.append(Evaluation(stage, origins, splits, samples.names, samples.y, logits))
        return Scores(stage_metrics(found, self.metrics), found)

    @cached_property
    def _held_out(self) -> list[HeldOut]:
        every = self.dataset.evaluation(self.context.stage, self.context.step)
        return [each for each in every if len(each.samples)]

    def _logits(self) -> list[np.ndarray]:
        """Those of each set, from one call. So a strategy's `predict` cannot tell their stages."""
        if self.model.told_test_groups:
            return [self._logits_by_group(each) for each in self._held_out]
        sets = [each.samples for each in self._held_out]
        if len(sets) < 2:
            return [self.model.logits(each) for each in sets]
        logits = self.model.logits(*sets).astype(np.float64)
        return np.split(logits, np.cumsum([len(each) for each in sets])[:-1])

    def _logits_by_group(self, held_out: HeldOut) -> np.ndarray:
        """From a call for each stage and split that its samples came from."""
        groups = 2 * held_out.origins + (held_out.splits == "test")
        logits = np.empty((len(groups), self.dataset.classes))
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            logits[rows] = self.model.logits(held_out.samples[rows])
        return logits


class Classification(Task):
    """A task whose loss is the cross-entropy of the samples' classes."""

    classifies = True
    scoring = ClassScoring
    predict_options = ("of_class", "labelled_too")

    def predict(self, query: Query) -> pd.DataFrame:
        """Rank the wanted samples by the softmax of each seed's logits."""
        logits = []
        for seed in range(query.seeds):
            dataset = cast(ClassDataset, query.dataset(seed))
            sets = [*query.benchmark.to_rank(query.fields, dataset, seed, query.wanted)]
            names = np.concatenate([each.names for each in sets])
            if not seed:
                query.check_found(names)
                dataset.check_ranking(query)
            logits.append(np.concatenate([*map(query.trained(dataset, seed), sets)]))
        return dataset.ranking(query, names, np.array(logits, np.float64))


def ranked(
    names: np.ndarray, logits: np.ndarray, classes: list[str], of_class: str | None
) -> pd.DataFrame:
    """The samples by their mean probability, from [seeds, samples, classes] logits."""
    chances = softmax(logits, axis=2)
    of_class = of_class or (classes[1] if len(classes) == 2 else None)
    column = classes.index(of_class) if of_class else chances.mean(axis=0).argmax(axis=1)
    own = pd.DataFrame(chances[:, np.arange(len(names)), column])
    table = pd.DataFrame({"id": names, "mean": own.mean(), "std": own.std()})
    if not of_class:
        table["class"] = np.array(classes)[column]
    return table.sort_values(["mean", "id"], ascending=[False, True], ignore_index=True)
