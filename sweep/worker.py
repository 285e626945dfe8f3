"""What a Ray worker does with a trial."""

import time
from typing import Any

import numpy as np
import ray
from ray import tune

from cgl.benchmarks.nodes import NodeDataset
from cgl.benchmarks.phishing import Dataset
from cgl.errors import DivergedError
from cgl.metrics import History, stage_scores
from cgl.sequence import run_sequence
from sweep.trial import DIVERGED, Record, Trial


def perform(trial: Trial, dataset: Dataset | NodeDataset, device: str) -> Record:
    """Run the trial's sequence, and score it."""
    try:
        outcome = run_sequence(dataset, trial.settings, trial.seed, device)
    except DivergedError as error:
        return trial.failure(f"{DIVERGED}: {error}")
    scores = stage_scores(outcome.predictions, balanced=trial.settings.balance == "weight")
    validation = History.of(scores[scores["split"] == "val"])
    row = trial.row(
        status="done",
        device=device,
        train_seconds=outcome.train_seconds,
        steps=outcome.steps,
        samples_held=outcome.samples_held,
        exam=dataset.exam(),
        val_loss=np.nanmean(validation.loss[-1]),
        **{f"val_{name.lower()}": value for name, value in validation.final().items()},
    )
    return Record(row, {"scores": scores, "predictions": outcome.predictions})


class Sequence(tune.Trainable):
    """A whole sequence in one Tune step. Actors are reused, and keep nothing between trials."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": config["gpus"]}])

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        start, config = time.perf_counter(), self.config
        trial, device = config["trial"], "cuda" if config["gpus"] else "cpu"
        try:
            record = perform(trial, ray.get(config["dataset"]), device)
        except Exception as error:  # one broken trial must not stop the sweep
            record = trial.failure(f"{type(error).__name__}: {error}")
        return {"done": True, "record": record, "seconds": time.perf_counter() - start}
