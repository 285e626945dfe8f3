"""A model of a pair's history, with the classifier that every strategy expects after it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cgl.api.model import PairModel
from cgl.common.sparse import tensor
from cgl.graphs.pairs import Pairs
from cgl.models.classifier import Classifier, Headless
from cgl.models.network import Encoding, Network


class PairNetwork(Network):
    """`example` is one pair, which shows the width and gives lazy layers their shapes."""

    def __init__(self, encoder: PairModel, example: Pairs) -> None:
        super().__init__()
        self.encoder = encoder
        arrays = self.inputs(example)
        #: The size of one pair's inputs.
        self.row_bytes = max(sum(each.nbytes for each in arrays), 1)
        with torch.no_grad():
            h = encoder.eval()(*(tensor(each, "cpu") for each in arrays))
        if not isinstance(h, Tensor) or h.ndim not in (1, 2) or len(h) != 1:
            found = f"the shape {list(h.shape)}" if isinstance(h, Tensor) else type(h).__name__
            raise ValueError(
                f"for 1 pair, {type(encoder).__name__} returned {found}, and neither [pairs] nor "
                "[pairs, width]"
            )
        self.classify = Headless(0, 2) if h.ndim == 1 else Classifier(h.shape[1], 2)
        if h.ndim == 2:  # from zeros, the first steps would leave the encoder as it is
            nn.init.uniform_(self.classify.weight, -(h.shape[1] ** -0.5), h.shape[1] ** -0.5)
        self.train()

    def inputs(self, pairs: Pairs) -> list[np.ndarray]:
        """The encoder's, checked."""
        given = self.encoder.inputs(pairs)
        arrays = [np.asarray(a) for a in ([given] if isinstance(given, np.ndarray) else given)]
        if wrong := [each.shape for each in arrays if each.shape[:1] != (len(pairs),)]:
            raise ValueError(f"for {len(pairs)} pairs, inputs returned the shape {wrong[0]}")
        return [a.astype(np.float32, copy=False) if a.dtype.kind == "f" else a for a in arrays]

    def encode(self, *inputs: Any) -> Encoding:  # type: ignore[override]
        h = self.encoder(*inputs)
        if h.ndim == 2:
            return Encoding(h, h)
        return Encoding(torch.stack([torch.zeros_like(h), h], dim=1), h[:, None])
