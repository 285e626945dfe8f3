"""The default stream: seeded and synthetic, with drift and removals. It models no real graph.

It has 2,000 nodes and 10 steps. Its five classes drift and have seasons, and the last first appears
halfway through.
"""

from dataclasses import replace

import numpy as np

from cgl.common.randomness import stream
from cgl.io.stream import NEVER, Stream

_SAME_CLASS = 0.7  # the share of edges that seek a partner of the same class
_UNLABELLED, _NODES_REMOVED, _EDGES_REMOVED = 0.1, 0.1, 0.15


def synthetic_stream(
    seed: int = 0,
    nodes: int = 2000,
    edges: int = 5000,
    features: int = 32,
    classes: int = 5,
    steps: int = 10,
) -> Stream:
    """Nodes arrive at an even rate, and each class has its season; the last begins halfway.

    A node's features are noise around its class's centre, which turns as time passes. Most edges
    start at a new node; their other ends are often old, and the oldest nodes become hubs.
    """
    rng = stream(seed, "synthetic stream")
    added = np.arange(nodes) * steps // nodes
    age = added / max(steps - 1, 1)
    chance = 0.05 + np.exp(-(((age[:, None] - np.linspace(0, 1, classes)) / 0.25) ** 2))
    chance[age < 0.5, -1] = 0
    label = (np.log(chance + 1e-300) + rng.gumbel(size=chance.shape)).argmax(axis=1)

    early, late = rng.normal(0, 1.2 / np.sqrt(features), (2, classes, features)).astype(np.float32)
    turn = (np.pi / 2 * age[:, None]).astype(np.float32)
    x = np.cos(turn) * early[label] + np.sin(turn) * late[label]
    x += rng.standard_normal(x.shape, np.float32)

    source = rng.integers(nodes, size=edges)
    when = np.where(rng.random(edges) < 0.9, added[source], rng.integers(added[source], steps))
    target = np.zeros(edges, np.int64)
    sought = np.where(rng.random(edges) < _SAME_CLASS, label[source], -1)
    for kind in np.unique(sought):
        pool = np.flatnonzero((label == kind) | (kind == -1))
        there = np.searchsorted(added[pool], when[sought == kind], side="right")
        target[sought == kind] = pool[(there * rng.beta(0.6, 0.3, len(there))).astype(int) % there]

    def removal(start: np.ndarray, share: float) -> np.ndarray:
        end = start + rng.geometric(0.35, len(start))
        return np.where((rng.random(len(start)) < share) & (end < steps), end, NEVER)

    lives = np.stack([added, removal(added, _NODES_REMOVED)])
    links = np.stack([source, target, when, removal(when, _EDGES_REMOVED)])
    links = links[:, (source != target) & (when < lives[1, links[:2]].min(axis=0))]
    names = np.char.mod("synthetic-%06d", np.arange(nodes))
    text = np.where(rng.random(nodes) < _UNLABELLED, "", label.astype(str))
    return replace(Stream.of(names, text, None, x, lives, links, steps), synthetic=True)
