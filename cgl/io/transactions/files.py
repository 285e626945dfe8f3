"""Read the user's transactions, whatever their layout."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.cells import Frame
from cgl.io.finding import name_of
from cgl.io.request import Data, options_of
from cgl.io.row_counts import RowCount
from cgl.io.transactions import pickles
from cgl.io.transactions.cache import cached
from cgl.io.transactions.folders import Found, find
from cgl.io.transactions.labels import merged, read_labels, read_report_dates
from cgl.io.transactions.logs import read_transactions
from cgl.io.transactions.network import Reading, TransactionNetwork
from cgl.io.transactions.synthetic import synthetic_network

_ADDRESS_LENGTH = 42


def load_network(data: Data) -> TransactionNetwork:
    """Read transactions and their labels. With no source, the synthetic network."""
    if data.source is None:
        return synthetic_network()
    found = find(data)
    files = found.files + found.label_files
    limits.check_bytes(name_of(data), sum(path.stat().st_size for path in files))
    graphs = [path for path in found.files if path.suffix.lower() in pickles.ENDINGS]
    if graphs and len(found.files) > 1:
        raise InputError(f"{graphs[0]}: a pickled graph is read alone; name just it with --data")
    all_in_files = found.files and (data.labels is None or found.label_files)
    if data.cache and all_in_files:
        names = [path.name for path in files]  # which the counts of rows and the notes quote
        options = [options_of(data), names, found.by_folder.to_dict()]
        network = cached(files, options, lambda: _read(data, found, graphs))
    else:
        network = _read(data, found, graphs)
    if any((path.parent / "SYNTHETIC").exists() for path in found.files[:1]):
        vars(network)["synthetic"] = True  # a copy would have to hash its content again
    pa.default_memory_pool().release_unused()
    if found.unread:
        shown = ", ".join(found.unread[:5]) + ", …" * (len(found.unread) > 5)
        network.reading.notes.append(f"These entries of the folder were not read: {shown}.")
    return network


def _read(data: Data, found: Found, graphs: list[Path]) -> TransactionNetwork:
    name = str(found.files[0]) if len(found.files) == 1 else name_of(data)
    notes: list[str] = []
    labels, origin, lists = _labels(data, found, notes)
    source = Frame(name, data.source) if isinstance(data.source, pd.DataFrame) else found.files
    if graphs:
        table, flagged = pickles.read_graph(graphs[0])
        source, labels = Frame(name, table), merged(labels, flagged, f"{origin} and {name}")
        del table
    if labels.empty and graphs:
        raise InputError(f"{name} has no node with isp = 1: name the label file with --labels")
    if not source:
        raise InputError("the list of data files is empty")
    read = read_transactions(source, data, name, labels.empty)
    del source
    if labels.empty:
        labels, origin = read.labels, name
    if labels.empty:
        raise InputError(f"{name}: its columns of labels mark no account as phishing")
    network = TransactionNetwork.from_tables(read.table, labels)
    if network.unmatched_labels == len(labels):
        raise InputError(
            f"{origin}: none of its {len(labels)} addresses occurs in {name}; one of them is "
            f"{labels.index[0]!r}, and an account there is {network.accounts[0]!r}"
        )
    accounts = pd.Series(network.accounts, dtype="str")
    unmatched = labels.index[~labels.index.isin(accounts[network.label >= 0])]
    counts = [count.dropping(no_transaction=own.isin(unmatched).sum()) for own, count in lists]
    notes = read.notes + notes + _odd_addresses(accounts)
    shown = unmatched[:5].tolist()
    reading = Reading(read.files, counts, len(found.files), shown, notes, read.unit)
    return _with_report_dates(replace(network, reading=reading), data, found)


def _with_report_dates(network: TransactionNetwork, data: Data, found: Found) -> TransactionNetwork:
    """Only the protocol `future` needs the dates, so only it refuses a column that has none."""
    try:
        lists = [read_report_dates(source, data) for source in _label_sources(data, found)]
        if any(len(each) and each.max() < network.time[0] for each in lists):
            raise InputError(
                "all dates of the labels lie before the first transaction; if a spreadsheet has "
                "turned them into numbers, save them in a form such as 2018-04-03"
            )
    except InputError as error:
        if "reported" in data.columns:
            raise
        return replace(network, reading=replace(network.reading, date_problem=str(error)))
    if not any(map(len, lists)):
        return network
    earliest = pd.concat(lists).groupby(level=0).min()
    return replace(network, reported=earliest.reindex(network.accounts).to_numpy(float))


def _label_sources(data: Data, found: Found) -> list[list[Path] | Frame]:
    if isinstance(given := data.labels, str | os.PathLike | None):
        return [[path] for path in found.label_files]
    if isinstance(given, dict) or (isinstance(given, pd.Series) and given.dtype.kind != "O"):
        raise InputError("labels: give a DataFrame of address and label, or a list of addresses")
    table = given if isinstance(given, pd.DataFrame) else pd.DataFrame({"address": list(given)})
    return [Frame("labels", table)]


def _labels(
    data: Data, found: Found, notes: list[str]
) -> tuple[pd.Series, str, list[tuple[pd.Index, RowCount]]]:
    """The labels from everywhere but a pickle, their source's name, and each list's addresses."""
    labels, origin = found.by_folder, name_of(data)
    lists = []
    for source in _label_sources(data, found):
        origin = source.name if isinstance(source, Frame) else str(source[0])
        more, count = read_labels(source, data, notes)
        labels = merged(labels, more, f"{origin} and the other labels")
        lists.append((more.index, count))
    return labels, origin, lists


def _odd_addresses(accounts: pd.Series) -> list[str]:
    """Among Ethereum addresses, another id is more likely damage than an account."""
    odd = accounts[~accounts.str.startswith("0x") | (accounts.str.len() != _ADDRESS_LENGTH)]
    if not 0 < len(odd) < len(accounts) / 2:
        return []
    return [
        f"Accounts that are no 40-digit hex address like the rest: {len(odd):,}, such as "
        f"{odd.iloc[0][:80]!r}. Each counts as an account; is a file cut off or edited?"
    ]
