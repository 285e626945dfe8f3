"""Which column of a log holds what, and what its cells mean in the layout that it has.

Each row is one transaction. An explorer's export has its amount under `Value_IN(…)` or
`Value_OUT(…)`, in the coin that the header names, and for its internal transactions a `Status` of 0
means success. A saved reply of Etherscan's API is read too, unless it is an error. The order of the
rows does not matter, and a value of 0 is kept.

A column is found by its header, and of several headers for one role the first is taken. `--column
ROLE=NAME` names another, by its header or its position from 1, and `--column ROLE=` ignores an
optional one.

Roles:
    from: The sender. Letter case is ignored in hexadecimal addresses, and kept in other ids.
    to: The receiver. It is empty where a transaction creates a contract.
    timestamp: The time.
    value: The amount, which must be 0 or more.
    hash: Optional. The transaction's hash, by which repeated rows are found.
    status: Optional. An empty cell, 1 or `success` means that it succeeded, and 0, `error` or
        `failed` that it failed.
    is_error: Optional. 1 means that it failed.
    error: Optional. Any message but 0, `false` or `none` means that it failed. In traces with a
        `trace_address`, so did the calls below it. The kind of a trace is read from `call_type`,
        `trace_type` or `type`.
    chain: Optional. The chain's name or number. An empty cell means Ethereum.
    token: Optional. The token's symbol or address, which is empty for ether. It is also read from
        `token_address`, or from the `ContractAddress` of a token transfer.
    from_label: Optional. 1 means that the sender is phishing, and 0 that it is unlabelled. It is
        ignored if there are other labels.
    to_label: Optional. The same for the receiver. XBlock has `fromIsPhi` and `toIsPhi`.
"""

import re
from dataclasses import dataclass
from typing import Literal

from cgl.common.errors import InputError
from cgl.io import dates, values
from cgl.io.request import Data
from cgl.io.tables import Column, Table, bare
from cgl.io.transactions import log_values
from cgl.io.transactions.units import Unit
from cgl.io.values import Kind

_FLAGS = ("IsPhi", "is_phishing", "phishing", "isp", "label", "scam")
#: What common tools call each column. The first found is taken, so a new name goes last.
HEADERS = {
    "from": ("from", "from_address", "from_addr", "from_account", "sender", "source", "src"),
    "to": (
        *("to", "to_address", "TxTo", "to_addr", "to_account", "receiver", "recipient"),
        *("target", "destination", "dst"),
    ),
    "timestamp": (
        *("timestamp", "UnixTimestamp", "block_timestamp", "DateTime (UTC)", "block_time"),
        *("evt_block_time", "datetime", "time", "date"),
    ),
    "value": (
        *("value", "Value_IN(ETH)", "amount", "TokenValue", "value_eth", "amount_eth"),
        *("value_wei", "amount_wei", "quantity", "weight"),
    ),
    "hash": (
        "hash",
        "Txhash",
        "Transaction Hash",
        "evt_tx_hash",
        "txn_hash",
        "txid",
        "transaction_id",
    ),
    "status": ("receipt_status", "txreceipt_status", "status", "success"),
    "is_error": ("isError",),
    "error": ("error", "ErrCode", "error_message", "revert_reason"),
    "chain": ("chain", "blockchain", "network", "chain_id", "chain_name"),
    "token": ("TokenSymbol", "symbol", "token", "asset", "currency", "coin", "TokenName"),
    "from_label": tuple(f"from_{flag}" for flag in _FLAGS),
    "to_label": tuple(f"to_{flag}" for flag in _FLAGS),
}
NEEDED = ["from", "to", "timestamp", "value"]
#: The traces that are no transfer between two accounts. The column "trace" counts them from 1.
NO_TRANSFERS = ("delegatecall", "callcode", "staticcall", "reward", "genesis")
UNKNOWN_STATUS = 2
MORE_THAN_ALL_ETHER = 1e9

PLACE_IN_TRANSACTION = (
    "log_index",
    "trace_address",
    "traceId",
    "evt_index",
    "vout",
    "output_index",
)
_ETHEREUM_ETL = ["fromaddress", "toaddress", "blocktimestamp", "value"]
#: Columns of Etherscan's API and of Dune, whose values are wei unless the user has converted them.
_BESIDE_WEI = {"txreceiptstatus", "confirmations", "cumulativegasused", "traceid", "blocktime"}
_ETHERSCAN_INTERNAL = {"parenttxfrom", "parenttxto"}
_DECIMALS = Kind(
    """CASE WHEN {0} IS NULL THEN -1
            WHEN regexp_full_match({0}, '[0-9]{1,3}([.,]0)?')
            THEN regexp_extract({0}, '[0-9]+')::INTEGER END""",
    "the token's number of decimals, or nothing",
)
#: What the amounts count once they are read: whole coins or tokens, as an explorer exported them or
#: otherwise; a token's smallest unit, in the rows that give no decimals; or what nothing tells.
Scale = Literal["exported", "whole", "raw", "unknown"]


@dataclass(frozen=True)
class Layout:
    """How to read one table."""

    columns: dict[str, Column]
    coin: Unit  # of the amounts, unless the rows name their tokens
    scale: Scale


def header_score(row: list[str], data: Data) -> int:
    """How many of the needed columns this row names."""
    cells = set(map(bare, row))
    return sum(not cells.isdisjoint(map(bare, _names(role, data))) for role in NEEDED)


def layout_of(table: Table, data: Data) -> Layout:
    """Raises `InputError` if a needed column is missing."""
    found = _positions(table, data)
    value = table.headers[found["value"]]
    coin = Unit()
    if inward := _coin_coming_in(value):
        found["out"], coin = table.need(f"Value_OUT({inward})"), Unit.of(inward)
    elif re.search("usd(?![a-z]$)", bare(value)):  # but not USDT
        coin = Unit("USD")
    if coin.symbol == "USD" or re.fullmatch("(value|amount)(eth|ether)", bare(value)):
        found.pop("token", None)  # the header gives the unit, whichever token was moved
        if data.chain is None:
            found.pop("chain", None)
    elif not inward and data.columns.get("token") != "":
        found |= _token_address(table, found)
    if "token" in found or "token_address" in found:
        amounts, scale = _token_amounts(table, data, found)
    else:
        amounts = _coin_amounts(table, data, found)
        scale = "exported" if inward else "whole" if data.value_unit else "unknown"
    kinds = {
        "from": [values.ADDRESS],
        "to": [log_values.RECEIVER],
        "timestamp": dates.times(data.time_unit, data.decimal, data.date_order),
        "value": amounts,
        "out": amounts,
        "hash": [log_values.HASH],
        "index": [log_values.INDEX],
        "call_path": [log_values.CALL_PATH],
        "error": [log_values.ERROR],
        "chain": [values.TEXT],
        "status": [_status(table, data, found)],
        "is_error": [log_values.IS_ERROR],
        "token": [values.TEXT],
        "token_address": [values.TEXT],
        "decimals": [_DECIMALS],
        "from_label": [log_values.FLAG],
        "to_label": [log_values.FLAG],
    }
    columns = {role: Column(position, kinds[role]) for role, position in found.items()}
    return Layout(_with_traces(table, columns), coin, scale)


def _names(role: str, data: Data) -> tuple[str, ...]:
    return (data.columns[role],) if role in data.columns else HEADERS[role]


def _coin_coming_in(header: str) -> str:
    """BNB, for an explorer's `Value_IN(BNB)`."""
    match = re.fullmatch(r"value[\W_]*in[\W_]*(?!usd\W*$)([a-z0-9]+)\W*", header, re.IGNORECASE)
    if match and ("(" in header or bare(header) == "valueineth"):
        return match[1].upper()
    return ""


def _positions(table: Table, data: Data) -> dict[str, int]:
    named = {r: table.given(r, data.columns[r]) for r in HEADERS if data.columns.get(r)}
    found: dict[str, int] = {}
    for role in HEADERS:
        if role in named:
            found[role] = named[role]
            continue
        names = _names(role, data)
        if role == "value":
            names += tuple(filter(_coin_coming_in, table.headers))
        if role == "from" and table.find(*names) is None and _lists_accounts(table):
            raise InputError(
                f"{table.name}: lists accounts, not transactions; if these are the labels, name "
                "the file with --labels. Otherwise name the sender with --column from=NAME"
            )
        if role in NEEDED:
            found[role] = table.need(*names, remedy=f". Name it with --column {role}=NAME")
        elif (position := table.find(*names)) is not None and position not in named.values():
            found[role] = position
    if "hash" in found and (position := table.find(*PLACE_IN_TRANSACTION)) is not None:
        found["index"] = position
    if {"hash", "error"} <= found.keys() and (position := table.find("trace_address")) is not None:
        found["call_path"] = position
    return found


def _lists_accounts(table: Table) -> bool:
    headers = [header for header in table.headers if header]
    if table.other_kind() or len(headers) > 3:
        return False
    bare_list = len(headers) == 1 and re.fullmatch(values.HEX, headers[0])
    return bool(bare_list) or "address" in map(bare, headers)


def _token_address(table: Table, found: dict[str, int]) -> dict[str, int]:
    """In a log of ether, `ContractAddress` is the contract that a row creates, and no token."""
    position = table.find("token_address")
    if position is None and (contract := table.find("ContractAddress")) is not None:
        ends = found["from"], found["to"], contract
        _, receiver, address = map(table.text, ends)
        if "token" in found or (
            "is_error" not in found
            and not table.any_row(f"{address} IS NULL", *ends)
            and table.any_row(f"{receiver} IS NOT NULL", *ends)
        ):
            position = contract
    return {} if position is None else {"token_address": position}


def _is_ethereum_etl(table: Table, found: dict[str, int]) -> bool:
    return [bare(table.headers[found[role]]) for role in NEEDED] == _ETHEREUM_ETL


def _coin_amounts(table: Table, data: Data, found: dict[str, int]) -> list[Kind]:
    if data.token_decimals is not None and data.token is None:
        raise InputError(f"{table.name}: names no token, so --token-decimals does not apply")
    if data.value_unit:
        return log_values.amounts(data.value_unit, data.decimal)
    wei = _counts_wei(table, data, found)
    return log_values.amounts("wei" if wei else "ether", data.decimal, whole=wei)


def _counts_wei(table: Table, data: Data, found: dict[str, int]) -> bool:
    header = bare(table.headers[found["value"]])
    if table.api_reply or _is_ethereum_etl(table, found) or header in ("valuewei", "amountwei"):
        return True
    if header != "value" or _BESIDE_WEI.isdisjoint(map(bare, table.headers)):
        return False
    number = _number(table, data, found)
    return table.any_row(f"{number} > {MORE_THAN_ALL_ETHER}", found["value"])


def _number(table: Table, data: Data, found: dict[str, int]) -> str:
    """SQL for the amount as it is written, in whichever spelling fits."""
    text = table.text(found["value"])
    return f"coalesce({', '.join(k.over(text) for k in log_values.amounts('ether', data.decimal))})"


def _token_amounts(table: Table, data: Data, found: dict[str, int]) -> tuple[list[Kind], Scale]:
    """The ways to read them, and what they then count. May add the decimals to `found`."""
    if data.value_unit:
        return log_values.amounts(data.value_unit, data.decimal), "whole"
    if table.find("TokenValue", "UnixTimestamp") is not None:  # an explorer's export
        return log_values.amounts("ether", data.decimal), "exported"
    in_wei = _counts_wei(table, data, found)
    from_chain = in_wei or table.find("evt_block_time") is not None
    decimals = table.find("tokenDecimal", *(["decimals", "token_decimals"] if from_chain else []))
    own, whole = str(data.token_decimals or 0), bool(data.token_decimals)
    scale: Scale = "whole"
    if data.token_decimals is None:
        number = _number(table, data, found)
        whole = table.api_reply or _is_ethereum_etl(table, found)
        if not whole and table.any_row(f"{number} != floor({number})", found["value"]):
            return log_values.amounts("ether", data.decimal), "whole"  # the user has converted them
        scale = "raw" if from_chain or decimals is not None else "unknown"
        if decimals is not None:
            found["decimals"] = decimals
            own = f"greatest({_DECIMALS.over(table.text(decimals))}, 0)"
    # Rows of ether can stand among those of tokens, and then count as they would alone.
    cells = {role: table.text(found[role]) for role in ("token", "token_address") if role in found}
    symbol, address = cells.get("token", "NULL"), cells.get("token_address", "NULL")
    ether = f"{address} IS NULL AND lower(coalesce({symbol}, 'eth')) IN ('eth', 'ether')"
    places = f"(CASE WHEN {ether} THEN {values.VALUE_UNITS['wei'] if in_wei else 0} ELSE {own} END)"
    return log_values.amounts("ether", data.decimal, whole, places), scale


def _status(table: Table, data: Data, found: dict[str, int]) -> Kind:
    if "status" not in found:
        return log_values.STATUS
    header, headers = bare(table.headers[found["status"]]), set(map(bare, table.headers))
    internal = headers & _ETHERSCAN_INTERNAL or (
        "errcode" in headers and headers & {"txto", "type"}
    )
    if header == "status" and internal:
        return log_values.ERROR_STATUS
    plain = [bare(table.headers[found[role]]) for role in NEEDED] == NEEDED
    if "status" not in data.columns and (header == "success" or (plain and header == "status")):
        # In a table of the user's own making, the word can mean anything.
        sql = f"coalesce(({log_values.STATUS.sql})::TINYINT, {UNKNOWN_STATUS})"
        return Kind(sql, log_values.STATUS.expected)
    return log_values.STATUS


def _with_traces(table: Table, columns: dict[str, Column]) -> dict[str, Column]:
    """Add the column "trace". A row that is no transfer needs no sender and no amount."""
    types = {n: p for n in ("call_type", "trace_type", "type") if (p := table.find(n)) is not None}
    if not types:
        return columns
    no_sender = f"{table.text(columns['from'].position)} IS NULL"
    cases = []
    for name, position in types.items():
        for code, word in enumerate(NO_TRANSFERS, 1):
            condition = f"lower({table.text(position)}) = '{word}'"
            if name == "type" and "call" not in word:  # a user's own "reward" can be a transfer
                condition += f" AND {no_sender}"
            cases.append(f"WHEN {condition} THEN {code}")
    trace = f"(CASE {' '.join(cases)} ELSE 0 END)::TINYINT"
    columns = dict(columns)
    for role, filler in (("from", "''"), ("value", "0"), ("out", "0")):
        if role in columns:
            kinds = [kind.unless(f"{trace} > 0", filler) for kind in columns[role].kinds]
            columns[role] = Column(columns[role].position, kinds)
    first, *others = types.values()
    return columns | {"trace": Column(first, [Kind(trace, "any text")], beside=others)}
