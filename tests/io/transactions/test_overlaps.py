"""A transfer that two exports share counts once."""

import json
import operator
from collections import Counter
from functools import reduce

import pandas as pd
import pytest

from cgl.common.errors import InputError
from tests.commands import inline
from tests.io.transactions.logs import LOG, B, C, fingerprint, load, saved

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


def test_equal_rows_count_twice_within_a_file(tmp_path):
    mixed = pd.concat([LOG[:1].assign(hash="0xa1"), LOG[:1]])
    assert len(both(tmp_path, mixed, LOG[1:]).time) == 5
    assert len(both(tmp_path, pd.concat([LOG[:1]] * 2), LOG[1:]).time) == 5


def test_files_that_share_rows_and_have_no_hashes_are_refused(tmp_path):
    message = rf"second\.csv: .* {B} to {C} .*first\.csv.*: 2\).*--overlap merge.*--overlap keep"
    with pytest.raises(InputError, match=message):
        both(tmp_path, LOG[:3], LOG[1:])


@pytest.mark.parametrize(("overlap", "combine"), [("merge", operator.or_), ("keep", operator.add)])
def test_merged_files_are_the_union_of_their_rows_and_kept_ones_the_sum(tmp_path, overlap, combine):
    files = [0, 0, 1], [0, 1, 1, 1, 2], [3, 1, 0, 0, 3]
    paths = [saved(tmp_path / f"{n}.csv", LOG.iloc[rows]) for n, rows in enumerate(files)]
    expected, network = reduce(combine, map(Counter, files)), load(paths, overlap=overlap)
    assert network.fingerprint == fingerprint(LOG.iloc[list(expected.elements())])
    assert network.reading.dropped.get("repeated", 0) == 13 - expected.total()


def test_the_command_takes_either_reading_and_the_cache_keeps_them_apart(tmp_path):
    files = saved(tmp_path / "first.csv", LOG[:3]), saved(tmp_path / "second.csv", LOG[1:])
    options = "--data", *files, "--labels", saved(tmp_path / "phishing.txt", B), "--json"
    for overlap, repeated in (("merge", 2), ("keep", 0)):
        done = inline("describe", *options, "--set", "stages=1", "--overlap", overlap)
        assert json.loads(done.stdout)["dropped"].get("repeated", 0) == repeated
    assert inline("describe", *options).returncode == 2
