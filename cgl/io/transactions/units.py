"""What the amounts of a log count, and the choice of one unit among several.

Amounts in different units are never added. A log of several tokens or coins is refused until
`--token` names one, by its symbol or its address, where `ETH` stands for ether itself.

Amounts are in ether unless `--value-unit` or the layout says otherwise. They are in wei in the
tables of ethereum-etl and BigQuery. Beside a column of Etherscan's API or of Dune, such as
`txreceipt_status` or `block_time`, they are in wei if any exceeds a billion. An explorer's export
of token transfers has whole tokens, and a table with `tokenDecimal` is scaled to whole tokens
unless an amount already has a fractional part. Token transfers from ethereum-etl, BigQuery or Dune
stay in **raw units** unless `--token-decimals` is given. If `--column value=NAME` names a column
with `USD` in its header, all tokens and chains are read together, in dollars.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from cgl.common.errors import InputError
from cgl.io.values import HEX

ETHER = "ether"
_MOST_LISTED = 20


@dataclass(frozen=True)
class Unit:
    """A chain's own coin or a token. Anyone can give a token any symbol, so the address counts."""

    symbol: str = ETHER
    address: str = ""
    raw: bool = False  # whether the amounts are in the token's smallest unit

    @classmethod
    def of(cls, symbol: str, address: str = "", raw: bool = False) -> "Unit":
        """From the cells of a row. A row that names no token is in ether."""
        if not address and re.fullmatch(HEX, symbol):
            symbol, address = "", symbol
        if not address and symbol.lower() in ("", "eth", ETHER):
            return cls()
        shown = "".join(letter for letter in symbol if letter.isprintable())
        return cls(shown, address.lower() if re.fullmatch(HEX, address) else address, raw)

    @property
    def key(self) -> str:
        """Equal for the rows of one token."""
        return self.address or self.symbol

    def __str__(self) -> str:
        name = self.key[:80]
        if self.symbol and self.address:
            name = f"{self.symbol[:40]} ({name})"
        elif self.address:
            name = f"the token {name}"
        return f"raw units of {name}" if self.raw else name


def choose(rows: Counter[Unit], token: str | None, name: str) -> list[Unit]:
    """The units of the one token that is read, the commonest first.

    `rows` counts the rows of each unit. Raises `InputError` unless `token` leaves exactly one.
    """
    tokens: dict[str, list[Unit]] = defaultdict(list)
    for unit, _ in rows.most_common():
        tokens[unit.key].append(unit)

    def listed(keys: list[str]) -> str:
        return rows_listed(
            Counter({str(tokens[key][0]): sum(rows[unit] for unit in tokens[key]) for key in keys})
        )

    keys = list(tokens) if token is None else _matching(tokens, token.strip())
    if not keys:
        raise InputError(f"{name}: has no transfer of {token!r}. It holds:{listed(list(tokens))}")
    if len(keys) > 1 and token is not None:
        raise InputError(
            f"{name}: {len(keys)} tokens have the symbol {token!r}. "
            f"Choose one with --token ADDRESS:{listed(keys)}"
        )
    if len(keys) > 1:
        raise InputError(
            f"{name}: holds amounts in {len(keys):,} different units, which cannot be added. "
            f"Choose one with --token SYMBOL or --token ADDRESS:{listed(keys)}"
        )
    chosen = tokens[keys[0]]
    if len({unit.raw for unit in chosen}) > 1:
        raise InputError(
            f"{name}: some amounts of {keys[0]} are in its smallest unit, and others are not. "
            "Give its decimals with --token-decimals"
        )
    return chosen


def rows_listed(rows: Counter[str]) -> str:
    """The commonest names with their numbers of rows, each on a new line."""
    lines = [
        f"\n  {name}: {count:,} {'row' if count == 1 else 'rows'}"
        for name, count in rows.most_common(_MOST_LISTED)
    ]
    if len(rows) > _MOST_LISTED:
        lines.append(f"\n  and {len(rows) - _MOST_LISTED:,} more")
    return "".join(lines)


def _matching(tokens: dict[str, list[Unit]], token: str) -> list[str]:
    """By address or as the chain's own coin; else by symbol, and at last in any letter case."""
    key = Unit.of(token).key
    if key in tokens and (key == ETHER or tokens[key][0].address):
        return [key]
    for form in (str, str.casefold):
        found = [
            key
            for key, units in tokens.items()
            if any(form(unit.symbol) == form(token) for unit in units)
        ]
        if found:
            return found
    return []
