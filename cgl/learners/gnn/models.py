"""The torch model of a trial."""

import torch

from cgl.api.terms import State
from cgl.graphs.sample_set import SampleSet
from cgl.models import seeded, state_of
from cgl.models.recipe import Recipe
from cgl.settings import Settings


def edge_width(settings: Settings, example: SampleSet | None) -> int:
    """How many features of each edge the model gets, where samples are like `example`."""
    return example.edge_width if example is not None and settings.reads_edge_features else 0


def build_model(
    settings: Settings,
    features: int,
    classes: int,
    extra: int = 0,
    example: SampleSet | None = None,
    classes_are_new: bool = False,
) -> torch.nn.Module:
    """The model that the field `gnn` names, with `extra` further inputs of its classifier."""
    plugin, width = settings.model_plugin, edge_width(settings, example)
    last = [width] if settings.reads_edge_features else []
    make = (lambda *sizes: settings.make(plugin, *sizes, *last)) if plugin else None
    encodes = not plugin or plugin.declared.encodes
    sizes = features, classes, extra
    return settings.task.model(
        Recipe(settings.model, *sizes, make, encodes, example, width, classes_are_new)
    )


def initial_state(
    settings: Settings,
    features: int,
    classes: int,
    seed: int,
    extra: int = 0,
    example: SampleSet | None = None,
    classes_are_new: bool = False,
) -> State:
    """PyG's own initial weights, drawn from `seed`."""
    with seeded(seed):
        return state_of(build_model(settings, features, classes, extra, example, classes_are_new))
