"""What the driver and a worker send each other."""

import pickle
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from cgl.settings import schema_of
from cgl.settings.identity import behaviour
from sweep.config.machines import Machines
from sweep.execution.shared_training import Contribution
from sweep.storage.trial import Record, Trial

Metrics = dict[str, float]


class Order(NamedTuple):
    """A trial to run."""

    trial: Trial
    timeout: float | None
    out: dict[str, str]  # as in `Health`


@dataclass(repr=False)  # Tune formats every result for its debug log, also when that is off
class Reply:
    """What came of an order. A trial that has no record is to run again."""

    device: str
    record: Record | None = None
    fault: str = ""  # why it has none
    #: An error from CUDA can spoil its process for good, so that worker ends. A worker whose
    #: device is taken out waits for ever, since Ray would give a free device to the next trial.
    then: Literal["go on", "end", "wait"] = "go on"
    metrics: Metrics = field(default_factory=dict)  # of the last stage
    shared: Contribution = field(default_factory=Contribution)


def config_for(trial: Trial, gpu: bool, machines: Machines, out: dict[str, str]) -> dict[str, Any]:
    """Tune copies and inspects a config many times, so the order goes as bytes."""
    order = pickle.dumps(Order(trial, machines.trial_timeout, out))
    return {
        "name": trial.name,
        "order": order,
        "behaviour": pickle.dumps(behaviour(schema_of())),
        "gpus": machines.share * gpu,
        "cpus": 1 if gpu else machines.cpus_per_trial,
    }
