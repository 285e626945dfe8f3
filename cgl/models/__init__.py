"""The models, as ordinary PyG modules. They define what the engines must compute."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import torch

from cgl import gnns
from cgl.api.terms import State
from cgl.models.encoded import Encoded
from cgl.models.network import Network
from cgl.models.pairs import PairReadout
from cgl.models.stacked import Stacked
from cgl.settings import ModelSettings, Settings


def build_model(settings: Settings, features: int, classes: int, extra: int = 0) -> torch.nn.Module:
    """The model that the field `gnn` names, with `extra` further inputs of its classifier."""
    if settings.benchmark.declared.sample_kind != "pair":
        return _network(settings, settings.model, features, classes, extra)
    with_head = settings.model.model_copy(update={"headless": False})
    network = cast(Network, _network(settings, with_head, features, classes, extra))
    width = network.classify.weight.shape[1]
    network.pair = PairReadout(width)
    # From zeros, with as many negatives as links, Adam's first step would follow rounding errors.
    torch.nn.init.uniform_(network.classify.weight, -(width**-0.5), width**-0.5)
    return network


def _network(
    settings: Settings, model: ModelSettings, features: int, classes: int, extra: int
) -> torch.nn.Module:
    on_nodes = settings.benchmark.shares_graph
    if plugin := settings.model_plugin:
        own = settings.make(plugin, features, classes)
        return Encoded(own, on_nodes, features, classes, extra) if plugin.declared.encodes else own
    return Stacked(gnns.known()[model.gnn], model, on_nodes, features, classes, extra)


def state_of(model: torch.nn.Module) -> State:
    """A copy of the model's `state_dict`."""
    return {name: value.cpu().numpy().copy() for name, value in model.state_dict().items()}


@contextmanager
def seeded(seed: int, device: torch.device | str = "cpu") -> Iterator[None]:
    """Let torch draw from `seed`, on the CPU and on `device`, without disturbing its generators."""
    gpus = [device] if torch.device(device).type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def initial_state(
    settings: Settings, features: int, classes: int, seed: int, extra: int = 0
) -> State:
    """PyG's own initial weights, drawn from `seed`."""
    with seeded(seed):
        return state_of(build_model(settings, features, classes, extra))
