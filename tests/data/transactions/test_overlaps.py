"""A transfer that two exports share counts once."""

import pandas as pd
import pytest

from tests.data.transactions.logs import LOG, fingerprint, load, saved

HASHES = ["0xa1", "0xb2", "0xc3", "0xd4"]


def both(folder, first, second):
    return load([saved(folder / "first.csv", first), saved(folder / "second.csv", second)])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"txid": HASHES}, {"txid": HASHES}),
        ({"hash": HASHES}, {}),
        ({"hash": ""}, {"hash": HASHES}),
        ({"TxnHash": HASHES}, {"tx_id": ["A1", "B2", "\\xc3", "D4"]}),
        ({"hash": HASHES}, {"hash": HASHES, "log_index": range(4)}),
        ({"hash": HASHES, "log_index": 3.0}, {"hash": HASHES, "evt_index": 3}),
        ({"hash": HASHES, "trace_address": "0,1"}, {"hash": HASHES, "trace_address": "[0, 1]"}),
    ],
)
def test_exports_that_overlap(tmp_path, first, second):
    network = both(tmp_path, LOG.assign(**first)[:3], LOG.assign(**second)[1:])
    assert (network.fingerprint, network.reading.dropped["repeated"]) == (fingerprint(), 2)


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_equal_transfers_are_matched_one_for_one(tmp_path, copies):
    hashed = pd.concat([LOG[:1]] * 2).assign(hash=HASHES[:2])
    assert len(both(tmp_path, hashed, pd.concat([LOG[:1]] * copies)).time) == max(2, copies)


def test_equal_rows_count_twice_within_a_file_and_where_no_file_has_hashes(tmp_path):
    mixed = pd.concat([LOG[:1].assign(hash="0xa1"), LOG[:1]])
    assert len(both(tmp_path, mixed, LOG[1:]).time) == 5
    network = both(tmp_path, LOG[:3], LOG[1:])
    assert len(network.time) == 6
    assert network.reading.notes[0].startswith("WARNING: 2 rows equal a row of another file")
