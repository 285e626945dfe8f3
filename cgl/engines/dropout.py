"""Cheaper dropout for the built-in models on a CPU."""

from functools import partial

import torch
from torch import Tensor, nn

_LEVELS = 2**15


def with_fast_dropout(model: nn.Module) -> nn.Module:
    """Give each `Dropout` of `model` a cheaper `forward`."""
    for layer in model.modules():
        if type(layer) is nn.Dropout:
            layer.forward = partial(_dropout, layer)  # type: ignore[method-assign]
    return model


def _dropout(layer: nn.Dropout, x: Tensor) -> Tensor:
    """On the CPU torch draws one double for each unit. One 64-bit draw can decide four."""
    if not layer.training or x.is_cuda or not 0 < layer.p < 1:
        return nn.Dropout.forward(layer, x)
    draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_().view(torch.int16)
    kept = (draws[: x.numel()].view(x.shape) & (_LEVELS - 1)).to(x.dtype)
    return x * kept.ge_(layer.p * _LEVELS).mul_(1 / (1 - layer.p))
