"""Independent random streams from one seed."""

import hashlib

import numpy as np


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """A generator that depends on the seed and the purpose alone.

    Drawing more for one purpose shifts no other, so two strategies with one seed are paired,
    and a later stage cannot disturb an earlier one.
    """
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def subseed(seed: int, *purpose: str | int) -> int:
    """An integer from `stream`, to seed a generator that is not NumPy's."""
    return int(stream(seed, *purpose).integers(2**63))
