"""The models, as ordinary PyG modules. They define what the engines must compute."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cgl.api.terms import State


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
