"""Distribution matching: move a few nodes until random encoders cannot tell them from a class."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from cgl import api

Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class RealClass:
    """The nodes of one class that its condensed ones must stand for."""

    x: Matrix  # [nodes, features] after one step of propagation
    weights: np.ndarray  # [nodes]

    def batch(self, size: int, random: np.random.Generator) -> tuple[Matrix, Tensor]:
        """A uniform sample of `size` nodes, or all if that is 0, and their shares of the mean."""
        x, weights = self.x, self.weights
        if 0 < size < len(weights):
            rows = random.choice(len(weights), size, replace=False)
            x, weights = x[rows], weights[rows]
        return x, torch.from_numpy(weights / weights.sum()).float()


class Encoder:
    """A linear layer with Glorot's weights and no bias, then ReLU and scaling to length 1."""

    def __init__(self, features: int, width: int, random: np.random.Generator) -> None:
        # Drawing the weights is much of a step, so one 64-bit number gives four of them.
        count, bound = features * width, (6 / (features + width)) ** 0.5
        levels = random.bit_generator.random_raw(-(-count // 4)).view(np.int16)[:count]
        scaled = np.multiply(levels, np.float32(2**-15 * bound), dtype=np.float32)
        self.weight = torch.from_numpy(scaled).view(features, width)

    def __call__(self, x: Matrix | Tensor) -> Tensor:
        if isinstance(x, sparse.csr_array):
            columns, ptr, values = map(torch.from_numpy, (x.indices, x.indptr, x.data))
            h = embedding_bag(columns, self.weight, ptr[:-1], mode="sum", per_sample_weights=values)
        else:
            h = torch.as_tensor(x) @ self.weight
        return normalize(h.relu_())


def condense(
    start: np.ndarray,
    quotas: np.ndarray,
    classes: list[RealClass],
    settings: api.VisibleFields,
    random: np.random.Generator,
) -> np.ndarray:
    """The condensed features. `start` has `quotas[c]` rows for each of the classes in turn."""
    x = torch.tensor(start, requires_grad=True)
    adam = torch.optim.Adam([x], lr=settings.cat_lr, fused=True)
    means = torch.block_diag(*(torch.full((1, quota), 1 / quota) for quota in quotas.tolist()))
    for _ in range(settings.cat_steps):
        encode = Encoder(x.shape[1], settings.cat_width, random)
        batches = (each.batch(settings.cat_batch, random) for each in classes)
        real = torch.stack([shares @ encode(rows) for rows, shares in batches])
        adam.zero_grad()
        (means @ encode(x) - real).square().sum().backward()
        adam.step()
    if not x.isfinite().all():
        raise api.DivergedError("a condensed feature is not finite")
    return x.detach().numpy()
