"""The last layer on a stream, where classes arrive over time."""

import torch
from torch import Tensor, nn


class Classifier(nn.Module):
    """A linear layer whose classes have the logit −∞ until it has trained on them.

    It starts at zero, so neither the number nor the order of later classes changes anything.
    """

    known: Tensor

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, inputs))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.register_buffer("known", torch.zeros(classes, dtype=torch.bool))

    def meet(self, y: Tensor) -> None:
        """Know the classes of these labels from now on."""
        self.known[y] = True

    def forward(self, h: Tensor) -> Tensor:
        offset = torch.where(self.known, self.bias, -torch.inf)
        return torch.addmm(offset, h, self.weight.T)

    def scores(self, h: Tensor) -> Tensor:
        """The logits of all classes, known or not."""
        return torch.addmm(self.bias, h, self.weight.T)


#: The last layer. `nn.Linear` predicts any class from the start.
Head = type[Classifier] | type[nn.Linear]


class Headless(Classifier):
    """For a GNN whose last layer gives the logits. Only further inputs pass a linear layer."""

    def __init__(self, extra: int, classes: int) -> None:
        super().__init__(extra, classes)
        del self.bias
        if not extra:
            del self.weight

    def forward(self, h: Tensor) -> Tensor:
        return self.scores(h) + torch.where(self.known, 0, -torch.inf)

    def scores(self, h: Tensor) -> Tensor:
        logits, extra = h[:, : len(self.known)], h[:, len(self.known) :]
        return torch.addmm(logits, extra, self.weight.T) if extra.shape[1] else logits
