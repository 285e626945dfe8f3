"""The default data: a seeded, synthetic transaction network. It models no real chain.

It has 23,110 transactions among 9,138 accounts, of which 400 are phishing. It has hubs and accounts
that return, and the habits of its phishing accounts drift over time.
"""

import numpy as np
import pandas as pd

from cgl.common.arrays import UNLABELLED
from cgl.common.randomness import stream
from cgl.io.transactions.network import NORMAL, PHISHING, TransactionNetwork

_START, _DAY = 1_500_000_000, 86_400
_SPAN = 1000 * _DAY
_HUBS = 8


def synthetic_network(
    seed: int = 0, phishing: int = 400, normal: int = 900, unlabelled: int = 3000
) -> TransactionNetwork:
    """Accounts are born at an even rate, trade in a burst, and often return for more bursts.

    An account's habits are three numbers: how often it receives, how often it sends, and how
    much. Phishing habits are the ordinary ones plus a shift that drifts, from collecting many
    small payments to spreading large ones, and more of their partners are seen only once. The two
    classes overlap at all times.
    """
    rng = stream(seed, "synthetic")
    kinds = rng.permutation(
        np.repeat([PHISHING, NORMAL, UNLABELLED], [phishing, normal, unlabelled])
    )
    label = np.concatenate([np.full(_HUBS, UNLABELLED), kinds])
    born = np.concatenate([np.zeros(_HUBS), np.sort(rng.uniform(0, _SPAN, len(kinds)))])

    turn = np.pi * born / _SPAN
    shift = np.stack([0.9 + 0.9 * np.cos(turn), 0.4 - 1.2 * np.cos(turn), -1.2 * np.cos(turn)], 1)
    habits = rng.normal([0.0, 0.0, 0.0], [0.5, 0.5, 0.6], (len(label), 3))
    habits += shift * (label == PHISHING)[:, None]

    returning = np.repeat(np.arange(len(label)), rng.poisson(0.6, len(label)))
    owner = np.concatenate([np.arange(len(label)), returning])
    start = np.concatenate([born, born[returning] + rng.exponential(_SPAN / 5, len(returning))])
    incoming = 1 + rng.poisson(np.exp(habits[owner, 0]))
    size = incoming + rng.poisson(np.exp(habits[owner, 1]))

    burst = np.repeat(np.arange(len(owner)), size)
    receives = np.arange(len(burst)) - (np.cumsum(size) - size)[burst] < incoming[burst]
    account = owner[burst]
    time = start[burst] + rng.exponential(3 * _DAY, len(burst))
    partner = _partners(rng, born, time)
    once = rng.random(len(burst)) < np.where(label[account] == PHISHING, 0.7, 0.1)
    partner[once] = len(label) + np.arange(once.sum())
    label = np.append(label, np.full(once.sum(), UNLABELLED))
    names = np.array([f"synthetic-{index:05d}" for index in range(len(label))])
    transactions = pd.DataFrame(
        {
            "from": names[np.where(receives, partner, account)],
            "to": names[np.where(receives, account, partner)],
            "timestamp": _START + np.floor(time),
            "value": np.exp(rng.normal(habits[account, 2], 0.6)).round(6),
        }
    )
    labels = pd.Series(label, names)[label != UNLABELLED]
    return TransactionNetwork.from_tables(
        transactions[time < _SPAN + 10 * _DAY], labels, synthetic=True
    )


def _partners(rng: np.random.Generator, born: np.ndarray, time: np.ndarray) -> np.ndarray:
    """For each time, a hub or an account born before it, most often a young one."""
    alive = np.searchsorted(born, time, side="right")
    young = np.maximum(alive - rng.geometric(min(1, 40 / len(born)), len(time)), 0)
    hub = np.minimum(rng.geometric(0.35, len(time)), _HUBS) - 1
    return np.choose(
        rng.choice(3, len(time), p=[0.87, 0.05, 0.08]), [young, rng.integers(alive), hub]
    )
