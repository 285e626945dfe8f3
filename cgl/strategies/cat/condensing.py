"""Distribution matching: move a few nodes until random encoders cannot tell them from a class."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from cgl.api import DivergedError, Features, VisibleFields


@dataclass(frozen=True)
class RealClass:
    """The nodes of one class that its condensed ones must stand for."""

    x: Features  # [nodes, features] after one step of propagation
    weights: np.ndarray  # [nodes]

    def batch(self, size: int, random: np.random.Generator) -> tuple[Features, Tensor]:
        """All nodes, or a uniform sample of `size`, and their shares of the mean."""
        x, weights = self.x, self.weights
        if len(weights) > size:
            rows = random.choice(len(weights), size, replace=False)
            x, weights = x[rows], weights[rows]
        return x, torch.from_numpy(weights / weights.sum()).float()


class Encoder:
    """Linear, ReLU, linear and scaling to length 1, with weights drawn as `nn.Linear` draws."""

    def __init__(self, features: int, width: int, random: np.random.Generator) -> None:
        self.first, self.second = (_layer(inputs, width, random) for inputs in (features, width))

    def __call__(self, x: Features | Tensor) -> Tensor:
        weight, bias = self.first
        if not isinstance(x, np.ndarray | Tensor):
            columns, ptr, values = map(torch.from_numpy, (x.indices, x.indptr, x.data))
            h = embedding_bag(columns, weight, ptr[:-1], mode="sum", per_sample_weights=values)
        else:
            h = torch.as_tensor(x) @ weight
        return normalize(torch.addmm(self.second[1], (h + bias).relu_(), self.second[0]))


def _layer(inputs: int, outputs: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Drawing the weights is much of a step, so one 64-bit number gives four of them."""
    count = (inputs + 1) * outputs
    levels = random.bit_generator.random_raw(-(-count // 4)).view(np.int16)[:count]
    scaled = np.multiply(levels, np.float32(2**-15 / inputs**0.5), dtype=np.float32)
    drawn = torch.from_numpy(scaled).view(-1, outputs)
    return drawn[:-1], drawn[-1]


def condense(
    start: np.ndarray,
    quotas: np.ndarray,
    classes: list[RealClass],
    settings: VisibleFields,
    random: np.random.Generator,
) -> np.ndarray:
    """The condensed features. `start` has `quotas[c]` rows for each of the classes in turn."""
    x = torch.tensor(start, requires_grad=True)
    adam = torch.optim.Adam([x], lr=settings.cat_lr, fused=True)
    sizes = torch.tensor([each.weights.sum() for each in classes]).float()
    means = torch.block_diag(*(torch.full((1, quota), 1 / quota) for quota in quotas.tolist()))
    for _ in range(settings.cat_steps):
        encode = Encoder(x.shape[1], settings.cat_width, random)
        batches = (each.batch(settings.cat_batch, random) for each in classes)
        real = torch.stack([shares @ encode(rows) for rows, shares in batches])
        gaps = (means @ encode(x) - real).square().sum(dim=1)
        adam.zero_grad()
        (gaps @ (sizes / sizes.max())).backward()
        adam.step()
    if not x.isfinite().all():
        raise DivergedError("a condensed feature is not finite")
    return x.detach().numpy()
