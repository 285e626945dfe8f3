"""Write a SYNTHETIC network of the size of the KAR paper's, to measure speed and memory on.

    python scripts/make_network.py FOLDER [--scale 0.1] [--pickle]

It has that network's numbers of accounts, transactions and phishing accounts, and hubs of 100,000
neighbours and more, one of which is phishing. It models no real chain. `--pickle` needs networkx.
"""

import argparse
import gc
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

ACCOUNTS, TRANSACTIONS, PHISHING = 2_973_489, 13_551_303, 1_165
_START, _SPAN, _DAY = 1_438_900_000, 109_000_000, 86_400
_HUB_SHARES = np.array([0.12, 0.08, 0.06, 0.05, 0.04])  # of the accounts, whose first partner it is
_VICTIMS = 25


def make(scale: float = 1.0, seed: int = 0) -> tuple[pd.DataFrame, list[str]]:
    """The transactions, in no order, and the phishing addresses."""
    rng = np.random.default_rng(seed)
    accounts, count, flagged = (round(scale * n) for n in (ACCOUNTS, TRANSACTIONS, PHISHING))
    hubs = len(_HUB_SHARES)
    born = np.sort(rng.uniform(0, _SPAN, accounts))
    phishing = np.append(hubs - 1, hubs + rng.choice(accounts - hubs, flagged - 1, replace=False))

    # Every account comes with a transaction to an older one, so the network is one component.
    newcomer = np.arange(1, accounts)
    hub = np.searchsorted(np.cumsum(_HUB_SHARES), rng.random(len(newcomer)))
    older = (newcomer * rng.random(len(newcomer)) ** 2).astype(np.int64)
    first = np.stack([newcomer, np.where(hub < np.minimum(hubs, newcomer), hub, older)])
    prey = np.repeat(phishing, rng.poisson(_VICTIMS, flagged))
    victims = np.stack([(prey * rng.random(len(prey))).astype(np.int64), prey])
    others = (accounts * rng.random((2, round(0.8 * accounts))) ** [[1], [2]]).astype(np.int64)
    pairs = np.hstack([first, victims, others])
    again = rng.integers(pairs.shape[1], size=count - pairs.shape[1])
    ends = np.hstack([pairs, pairs[:, again]])

    delay = rng.exponential(60 * _DAY, count)
    delay[: len(newcomer)] = 0
    amount = np.exp(rng.normal(np.isin(ends[1], phishing) * 1.0, 2))
    digits = rng.bytes(20 * accounts).hex()
    names = pd.array([f"0x{digits[i : i + 40]}" for i in range(0, len(digits), 40)], "str")
    order = rng.permutation(count)
    table = {
        "from": names.take(ends[0, order]),
        "to": names.take(ends[1, order]),
        "timestamp": (_START + (born[ends.max(axis=0)] + delay) // 14 * 14).astype(np.int64)[order],
        "value": amount.round(8)[order],
    }
    return pd.DataFrame(table, copy=False), list(names.take(phishing))


def write(folder: Path, scale: float, as_pickle: bool) -> Path:
    """Write it, and return what `--data` should name."""
    transactions, phishing = make(scale)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SYNTHETIC").write_text("Made by scripts/make_network.py. It models no real chain.\n")
    if not as_pickle:
        transactions.to_parquet(folder / "transactions.parquet", index=False)
        (folder / "labels.txt").write_text("\n".join(phishing) + "\n")
        return folder
    import networkx as nx

    gc.disable()
    codes, uniques = pd.factorize(pd.concat([transactions.pop("from"), transactions.pop("to")]))
    names = uniques.to_numpy(object)
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(names, isp=0)
    graph.add_nodes_from(phishing, isp=1)
    columns = (transactions[name].astype(float).tolist() for name in ("timestamp", "value"))
    for u, v, time, amount in zip(*names[codes.reshape(2, -1)], *columns, strict=True):
        graph.add_edge(u, v, amount=amount, timestamp=time)
    with (path := folder / "MulDiGraph.pkl").open("wb") as file:
        pickle.dump(graph, file)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new or empty one")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of that size")
    parser.add_argument("--pickle", action="store_true", help="write MulDiGraph.pkl, not Parquet")
    args = parser.parse_args()
    if args.folder.exists() and any(args.folder.iterdir()):
        parser.error(f"{args.folder} is not empty")
    print(write(args.folder, args.scale, args.pickle))


if __name__ == "__main__":
    main()
