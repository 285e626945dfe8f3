"""The torch model of a trial."""

from functools import partial

import torch

from cgl.api.terms import State
from cgl.graphs.sample_set import SampleSet
from cgl.models import seeded, state_of
from cgl.models.recipe import Recipe
from cgl.settings import Settings


def build_model(
    settings: Settings,
    features: int,
    classes: int,
    extra: int = 0,
    example: SampleSet | None = None,
) -> torch.nn.Module:
    """The model that the field `gnn` names, with `extra` further inputs of its classifier."""
    plugin = settings.model_plugin
    make = partial(settings.make, plugin) if plugin else None
    encodes = not plugin or plugin.declared.encodes
    return settings.task.model(
        Recipe(settings.model, features, classes, extra, make, encodes, example)
    )


def initial_state(
    settings: Settings,
    features: int,
    classes: int,
    seed: int,
    extra: int = 0,
    example: SampleSet | None = None,
) -> State:
    """PyG's own initial weights, drawn from `seed`."""
    with seeded(seed):
        return state_of(build_model(settings, features, classes, extra, example))
