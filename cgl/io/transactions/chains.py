"""The chains that a log names, and the choice of one among several.

`--chain` chooses one, and the token is then chosen among its rows. `ethereum`, `eth`, `mainnet` and
`1` all stand for Ethereum.
"""

from collections import Counter

from cgl.common.errors import InputError
from cgl.io.tables import bare
from cgl.io.transactions.units import rows_listed

ETHEREUM = "ethereum"
_ETHEREUM_NAMES = {"", "1", "0x1", "eth", "mainnet", "ethmainnet", "ethereummainnet", "eip1551"}


def chain_of(text: str) -> str:
    """The chain that a cell names. A row that names none is on Ethereum."""
    text = "".join(filter(str.isprintable, text)).strip().casefold().removesuffix(".0")
    return ETHEREUM if bare(text) in _ETHEREUM_NAMES else text


def choose_chain(rows: Counter[str], chain: str | None, name: str) -> str:
    """`rows` counts the rows of each chain. Raises `InputError` unless exactly one is meant."""
    listed = rows_listed(Counter({key[:80]: count for key, count in rows.items()}))
    if chain is None and len(rows) > 1:
        raise InputError(
            f"{name}: holds transfers on {len(rows):,} chains, whose amounts cannot be added. "
            f"Choose one with --chain NAME, or give --column chain= if these are no chains:{listed}"
        )
    chosen = next(iter(rows)) if chain is None else chain_of(chain)
    if chosen not in rows:
        raise InputError(f"{name}: has no transfer on the chain {chain!r}. It holds:{listed}")
    return chosen
