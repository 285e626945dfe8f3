"""The classes that a plug-in derives from. `sweep.plugin` makes them public."""

from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from cgl.checked import Checked
from cgl.lesson import Engine, Lesson, State
from cgl.plugins.samples import Samples


class Fields(Checked):
    """A plug-in's own settings: bool, int, float, str or a `Literal`, each with a default."""


class Strategy:
    """A continual-learning method. Each trial makes one, so it can keep anything on `self`."""

    name: ClassVar[str]
    #: Which accounts or nodes each stage offers: the new ones, also those that return, or all.
    centres: ClassVar[Literal["new", "reappearing", "all"]] = "new"
    restarts: ClassVar[bool] = False  # whether each stage starts from fresh weights

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def select(self, stage: int, offered: Samples, random: np.random.Generator) -> Samples:
        """What `stage` (from 1) trains on."""
        return offered

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        """The further loss terms of `stage`, which starts from the weights `state`."""
        return Lesson()

    def penalty(self, model: torch.nn.Module, logits: Tensor, labels: Tensor) -> Tensor | float:
        """Any term to add to each batch's loss. A strategy that defines it runs on `torch`."""
        return 0.0

    def remember(self, state: State, samples: Engine, order: np.ndarray) -> None:
        """Look back on the stage just trained, before the next. `order` shuffles its samples."""

    def kept(self) -> int:
        """How many samples it holds beside those that it trains on, for the table of costs."""
        return 0


class Model(torch.nn.Module):
    """A GNN for the phishing benchmark.

    `forward(x, edge_index, batch, graphs)` gives a row of logits for each of the `graphs`. TWP
    also needs `edge_coefficients(x, edge_index)`, the attention-like weights of one layer.
    """

    name: ClassVar[str]

    def __init__(self, settings: Any, features: int, classes: int) -> None:
        super().__init__()


class Reader:
    """Turns the user's files into data."""

    name: ClassVar[str]

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def read(self, paths: list[Path]) -> Any:
        """A `sweep.Data`, or a PyG `Data` as `sweep.save_stream` takes it."""
        raise NotImplementedError
