"""TPNet (Lu et al., 2024)."""

from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from cgl.api.model import PairModel
from cgl.api.part import VisibleFields
from cgl.graphs.pairs import Events, Pairs
from cgl.tasks.link.models.walk_projections import (
    LENGTHS,
    NEW_SOURCE,
    NEW_TARGET,
    PADDING,
    WalkProjections,
)

_TIME_WIDTH, _WALK_WIDTH = 100, (2 * LENGTHS) ** 2
_UPPER = np.triu_indices(LENGTHS)
_PAIRS_AT_ONCE = 50  # so that their arrays stay in the CPU's cache
_ENDS: tuple[Literal["source", "target"], ...] = ("source", "target")


class TPNet(PairModel):
    """`cgl.tasks.link.models.TPNetModel` describes it."""

    replays_events = True

    def __init__(self, settings: VisibleFields, example: Pairs) -> None:
        super().__init__(settings, example)
        width, self.neighbours = settings.width, settings.tpnet_neighbours
        self.in_bfloat16 = settings.tpnet_bfloat16
        self.walks = WalkProjections(settings.tpnet_dim, settings.tpnet_decay, settings.tpnet_batch)
        self.frequencies = nn.Parameter(torch.logspace(0, -9, _TIME_WIDTH))
        self.phases = nn.Parameter(torch.zeros(_TIME_WIDTH))
        self.walk_encoder = _WalkEncoder()
        given = (
            example.node_features("source").shape[1],
            example.latest("pair", 1).features.shape[2],
        )
        encoded = _TIME_WIDTH + 2 * _WALK_WIDTH
        self.project = _mlp(sum(given) + encoded, 2 * width, width)
        # The authors pad both kinds of features with zeros, which only narrows the first weights.
        bound = (sum(max(each, width) for each in given) + encoded) ** -0.5
        for each in self.project[0].parameters():
            nn.init.uniform_(each, -bound, bound)
        self.mixers = nn.ModuleList(
            _Mixer(self.neighbours, width, settings.dropout, pools=layer == settings.layers - 1)
            for layer in range(settings.layers)
        )
        self.decode = _mlp(2 * width + _WALK_WIDTH, width, 1)

    def inputs(self, pairs: Pairs) -> list[np.ndarray]:
        """Return the arguments of `forward`. Each end's events run from old to new."""
        both = zip(*(pairs.latest(end, self.neighbours) for end in _ENDS), strict=True)
        events = Events(*(np.hstack([each[:, ::-1] for each in ends]) for ends in both))
        partners = np.where(events.present, events.partners, PADDING)
        # The number of a node that has yet to arrive depends on later events.
        source_known, target_known = events.present[:, [self.neighbours - 1, -1]].T
        sources = np.where(source_known, pairs.sources, NEW_SOURCE)
        targets = np.where(target_known, pairs.targets, NEW_TARGET)
        targets = np.where(pairs.sources == pairs.targets, sources, targets)
        nodes = np.column_stack([sources, targets, partners])
        own = np.empty((*nodes.shape, len(_UPPER[0])), np.float32)
        across = np.empty((*nodes.shape, 2, LENGTHS**2), np.float32)
        for positions in self.walks.follow(pairs):
            for rows in np.split(positions, range(_PAIRS_AT_ONCE, len(positions), _PAIRS_AT_ONCE)):
                own[rows], across[rows] = self._products(nodes[rows])
        elapsed = np.where(events.present, events.elapsed, _since_first_event(pairs)[:, None])
        of_nodes = [
            replace(pairs, sources=each).node_features("source") for each in events.partners.T
        ]
        features = np.dstack([np.stack(of_nodes, 1) * events.present[..., None], events.features])
        return [own, across, np.log1p(elapsed), features]

    def forward(self, own: Tensor, across: Tensor, log_elapsed: Tensor, features: Tensor) -> Tensor:
        """The nodes of a pair are its two ends, and then the partners in their events.

        Args:
            own: [pairs, nodes, 10] products of a node's projections with each other.
            across: [pairs, nodes, 2, 16] their products with the source's and the target's.
            log_elapsed: [pairs, events] the logarithm of 1 + the time since each.
            features: [pairs, events, features] of the partner, and then of the event.
        """
        size = len(own) if own.is_cuda else _PAIRS_AT_ONCE
        parts = [each.split(size) for each in (own, across, log_elapsed, features)]
        with torch.autocast(own.device.type, torch.bfloat16, self.in_bfloat16):
            ends = torch.cat([self._encoded_ends(*each) for each in zip(*parts, strict=True)])
        walks = self.walk_encoder(own[:, 0], across[:, 0, 1], own[:, 1])
        return self.decode(torch.cat([ends, walks], dim=1))[:, 0]

    def _products(self, nodes: np.ndarray) -> list[np.ndarray]:
        """The rows of `own` and `across`, as log(1 + x). An estimate below 0 counts as 0."""
        distinct, places = np.unique(nodes, return_inverse=True)
        vectors = self.walks.of(distinct)
        own = (vectors @ vectors.swapaxes(1, 2))[:, _UPPER[0], _UPPER[1]][places]
        flat = vectors[places].reshape(len(nodes), -1, vectors.shape[2])
        across = flat @ flat[:, : 2 * LENGTHS].swapaxes(1, 2)
        across = across.reshape(*nodes.shape, LENGTHS, 2, LENGTHS).swapaxes(2, 3)
        return [np.log1p(each.clip(0)) for each in (own, across.reshape(*nodes.shape, 2, -1))]

    def _encoded_ends(
        self, own: Tensor, across: Tensor, log_elapsed: Tensor, features: Tensor
    ) -> Tensor:
        """[pairs, 2 × width]: the source's embedding, and the target's."""
        of_partners, of_ends = torch.broadcast_tensors(own[:, 2:, None], own[:, None, :2])
        walks = self.walk_encoder(of_partners, across[:, 2:], of_ends).flatten(2)
        times = torch.addcmul(self.phases, log_elapsed[..., None], self.frequencies).cos()
        h = self.project(torch.cat([features.to(walks), times.to(walks), walks], dim=2))
        h = h.view(2 * len(own), self.neighbours, -1).transpose(0, 1).contiguous()
        for mixer in self.mixers:
            h = mixer(h)
        return h.view(len(own), -1).to(own)


class _WalkEncoder(nn.Module):
    """An MLP on the 8 × 8 products of two nodes' projections.

    That matrix is symmetric, so it gets each entry once, and adds the weights of its two places.
    """

    places: Tensor  # [64, 36] which of the given entries stands in each place

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(_WALK_WIDTH, 4 * _WALK_WIDTH)
        self.second = nn.Linear(4 * _WALK_WIDTH, _WALK_WIDTH)
        count, own = len(_UPPER[0]), np.empty((LENGTHS, LENGTHS), int)
        own[_UPPER] = own.T[_UPPER] = np.arange(count)
        across = count + np.arange(LENGTHS**2).reshape(own.shape)
        entries = np.block([[own, across], [across.T, own + count + LENGTHS**2]])
        places = nn.functional.one_hot(torch.tensor(entries.ravel())).float()
        self.register_buffer("places", places, persistent=False)

    def forward(self, of_first: Tensor, across: Tensor, of_second: Tensor) -> Tensor:
        entries = torch.cat([of_first, across, of_second], dim=-1)
        hidden = linear(entries.flatten(0, -2), self.first.weight @ self.places, self.first.bias)
        return self.second(hidden.relu_()).unflatten(0, entries.shape[:-1])


class _Mixer(nn.Module):
    """A layer of an MLP-Mixer. If it `pools`, it returns the mean over the tokens."""

    def __init__(self, tokens: int, width: int, dropout: float, pools: bool) -> None:
        super().__init__()
        self.pools, self.dropout = pools, nn.Dropout(dropout)
        self.token_norm, self.channel_norm = nn.LayerNorm(tokens), nn.LayerNorm(width)
        self.token_in = nn.Linear(tokens, tokens // 2)
        self.token_out = nn.Linear(tokens // 2, tokens)
        self.channel_in, self.channel_out = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, h: Tensor) -> Tensor:
        """`h` is [tokens, ends, width]."""
        h = h + self.dropout(self._across_tokens(h.flatten(1))).view_as(h)
        hidden = self._activated(self.channel_in(self.channel_norm(h)))
        if self.pools:  # a linear map of the mean is the mean of the maps, and much cheaper
            return _token_mean(h) + self.channel_out(_token_mean(hidden))
        return h + self.dropout(self.channel_out(hidden))

    def _across_tokens(self, h: Tensor) -> Tensor:
        """The layer norm and the MLP of each column, since torch is slow on many short rows."""
        norm, first, second = self.token_norm, self.token_in, self.token_out
        centred = h - _token_mean(h)
        normed = centred * (_token_mean(centred * centred) + norm.eps).rsqrt()
        hidden = torch.addmm(first(norm.bias)[:, None], first.weight * norm.weight, normed)
        return torch.addmm(second.bias[:, None], second.weight, self._activated(hidden))

    def _activated(self, h: Tensor) -> Tensor:
        return self.dropout(nn.functional.gelu(h))


def _token_mean(h: Tensor) -> Tensor:
    """The gradient of `mean` would divide each token's copy."""
    return h.sum(dim=0) / len(h)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _since_first_event(pairs: Pairs) -> np.ndarray:
    """[pairs]: the time since the stream began, or 0 for a pair with no history."""
    found = np.zeros(len(pairs))
    for positions, edges in pairs.by_moment():
        if len(edges.times):
            found[positions] = pairs.times[positions] - edges.times[0]
    return found
