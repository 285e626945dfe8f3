import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.benchmarks.phishing.summary import summarise
from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.request import Data
from cgl.io.transactions.files import load_network
from cgl.io.transactions.network import TransactionNetwork
from cgl.settings import parse_settings

CLEAN = """from,to,timestamp,value
0xaa,0xbb,1500000000,1.5
0xbb,007,1500086400,0
NA,0xaa,1500172800,2000
"""
SEMICOLONS = CLEAN.replace(",", ";")


def at(*times):
    text = SEMICOLONS
    for old, new in zip(("1500000000", "1500086400", "1500172800"), times, strict=True):
        text = text.replace(old, new)
    return text


LABELS = "address,label\n0xaa,1\n0xbb,0\n"


@pytest.fixture
def read(tmp_path):
    def read(transactions=CLEAN, labels=LABELS, **options):
        (tmp_path / "transactions.csv").write_bytes(transactions.encode())
        (tmp_path / "labels.csv").write_bytes(labels.encode())
        return load_network(Data(tmp_path, **options))

    return read


def test_a_clean_file(read):
    network = read()
    assert network.accounts.tolist() == ["007", "0xaa", "0xbb", "NA"]
    assert network.label.tolist() == [-1, 1, 0, -1]
    assert (network.sender.tolist(), network.receiver.tolist()) == ([1, 2, 3], [2, 0, 1])
    assert network.amount.tolist() == [1.5, 0, 2000]
    assert not network.synthetic


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        *(re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", mark) for mark in ",;\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ',";"\n'),
        CLEAN + ",,,\n\n",
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\n\r"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n \n"),
        CLEAN.replace("timestamp", " Time Stamp "),
        "Transfers, 2017\n\n" + CLEAN,
        "sep=;\n" + SEMICOLONS,
        "Transfers;;;\n;;;\n" + SEMICOLONS.replace("1.5", "1,5"),
        SEMICOLONS.replace("1.5", "1,5").replace("2000", "2.000"),
        CLEAN.replace("2000", '"2,000.00"'),
        CLEAN.replace("1.5", "1.5 ETH"),
        CLEAN.replace("NA,", CLEAN.splitlines()[0] + "\nNA,"),
        at("1500000000000", "1500086400000", "1500172800000"),
        at("14.07.2017 02:40", "15.07.2017 02:40", "16.07.2017 02:40"),
        at("7/14/2017 2:40:00 AM", "7/15/2017 2:40:00 AM", "7/16/2017 2:40:00 AM"),
        at("Jul-14-2017 02:40:00 AM +UTC", "15 July 2017 02:40", "Jul 16, 2017 02:40"),
        CLEAN.replace("from,to", "From,TO").replace("0xaa", "0xAA", 1),
        CLEAN.replace("1500000000", "2017-07-14 02:40:00").replace("2000\n", "2e3\n"),
        CLEAN.replace("1500000000", "2017-07-14T04:40:00+02:00"),
        "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
    ],
)
def test_as_users_save_it(read, saved):
    assert read(saved).fingerprint == read().fingerprint


def test_what_is_ambiguous_is_settled_by_an_option(read):
    dates = at("03/04/2018", "05/04/2018", "06/04/2018")
    with pytest.raises(InputError, match=r"line 2.*'03/04/2018'.*--date-order dmy or --date-order"):
        read(dates)
    assert read(dates, date_order="dmy").time[0] == pd.Timestamp("2018-04-03").timestamp()
    assert read(dates, date_order="mdy").time[0] == pd.Timestamp("2018-03-04").timestamp()
    short = dates.replace("2018", "18")
    assert read(short, date_order="mdy").time[0] == pd.Timestamp("2018-03-04").timestamp()
    days = at("42930.111111", "42931.111111", "42932.111111")
    assert "--time-unit serial" in read(days).reading.notes[0]
    assert read(days, time_unit="serial").fingerprint == read().fingerprint
    amounts = SEMICOLONS.replace("1.5", "1,500")
    with pytest.raises(InputError, match=r"'1,500'.*--decimal point or --decimal comma"):
        read(amounts)
    assert [read(amounts, decimal=mark).amount[0] for mark in ("point", "comma")] == [1500, 1.5]


def test_the_time_zone_of_the_machine_does_not_matter(read, tmp_path):
    read(at("2017-07-14 02:40", "2017-07-15 02:40", "2017-07-16 02:40"))
    code = (
        "from cgl.io.transactions.files import load_network; from sweep import Data; "
        f"print(load_network(Data({str(tmp_path)!r}, cache=False)).time[0])"
    )
    zone = os.environ | {"TZ": "America/Los_Angeles"}
    assert float(subprocess.check_output([sys.executable, "-c", code], env=zone)) == 1500000000


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ("0xAA\n\n0xbb", {}, [1, 1]),
        ("Flagged wallets\n0xAA\n0xbb\n", {}, [1, 1]),
        ("\ufeffAddress\r\n0xAA\r\n", {}, [1, -1]),
        ("0xaa,1\n0xbb,0\n", {}, [1, 0]),
        ("My list\n\nAddress;Label;Note\n0xaa;Phishing;x\n0xbb;FALSE;\n0xaa;1;y\n", {}, [1, 0]),
        ("address,note\n0xaa,seen twice\n", {"columns": {"label": ""}}, [1, -1]),
    ],
)
def test_forms_of_labels(read, labels, options, expected):
    network = read(labels=labels, **options)
    assert (network.label[1:3].tolist(), network.unmatched_labels) == (expected, 0)


def test_ids_that_are_not_hex_keep_their_case(read):
    network = read(CLEAN.replace("007", "na"), "na\n")
    assert dict(zip(network.accounts, network.label, strict=True)) == {
        "0xaa": -1,
        "0xbb": -1,
        "NA": -1,
        "na": 1,
    }


def test_limits(read, monkeypatch):
    for limit, message in (("MOST_ROWS", "limit of 2 rows"), ("MOST_BYTES", "GB is more than")):
        monkeypatch.setattr(limits, limit, 2)
        with pytest.raises(InputError, match=message):
            read(cache=False)
    monkeypatch.undo()
    benchmark, settings = (
        PhishingBenchmark(load_network(Data())),
        parse_settings({"negatives": "any"}).benchmark.fields,
    )
    monkeypatch.setattr(limits, "MOST_SAMPLE_NODES", 100)
    with pytest.raises(InputError, match=r"sample of synthetic-00000 would have .* hops=2"):
        benchmark.notes(settings, "new")
    assert not benchmark.notes(
        parse_settings({"hops": 2, "max_neighbours": 5}).benchmark.fields, "new"
    )


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 4), min_size=1, max_size=40))
def test_transactions_are_in_order_of_all_their_columns(rows):
    table = pd.DataFrame(rows, columns=["timestamp", "from", "to", "value"])
    network = TransactionNetwork.from_tables(table, pd.Series([], dtype=int))
    ends = network.accounts[network.sender], network.accounts[network.receiver]
    assert list(zip(network.time, *ends, network.amount, strict=True)) == sorted(rows)


def test_parquet_gives_the_same_network(read, tmp_path):
    expected = read().fingerprint
    path = tmp_path / "odd [name]*.parquet"
    pd.read_csv(tmp_path / "transactions.csv", keep_default_na=False).to_parquet(path)
    assert load_network(Data(path, tmp_path / "labels.csv")).fingerprint == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"transactions": CLEAN.replace("value", "eth")}, "transactions.csv: no column 'value'"),
        ({"transactions": CLEAN.replace("1.5", "-1")}, "data row 1: column 'value' holds '-1'"),
        ({"transactions": CLEAN.replace("1.5", "nan")}, "data row 1: column 'value'"),
        ({"transactions": CLEAN.replace("NA,", ",")}, "data row 3: column 'from' is empty"),
        (
            {"transactions": CLEAN.replace("172800", "172800000")},
            "row 3.*like those of the other rows",
        ),
        ({"transactions": CLEAN.replace("1500000000", "01/02/2017")}, "holds '01/02/2017'"),
        ({"transactions": CLEAN.splitlines()[0]}, "no rows"),
        ({"labels": LABELS + "0xAA,0\n"}, "labels.csv, data rows 1 and 3: 0xaa has two"),
        ({"labels": LABELS + "NA,2\n"}, "labels.csv, line 4, data row 3: column 'label' holds '2'"),
        ({"transactions": ""}, "transactions.csv: is empty"),
        ({"transactions": CLEAN[:-12]}, "line 4, data row 3: has fewer fields.*cut off"),
        ({"transactions": CLEAN.replace("1.5", "1,5")}, "line 2, data row 1: has more fields"),
        ({"transactions": CLEAN.replace("1500086400", "")}, "line 3.*'timestamp' is empty"),
        ({"transactions": "A title\n\n" + CLEAN.replace(",0\n", ",\n")}, "line 5, data row 2"),
        ({"transactions": CLEAN.replace("\n", ",x\n") + ",,,,x"}, "line 5.*'from' is empty"),
        (
            {"transactions": CLEAN.replace("2000\n", '"20')},
            "line 4: a cell begins with a quote.*cut off",
        ),
        ({"labels": "address,type\n0xaa,normal\n"}, "no column 'label'.*--column label=NAME"),
        ({"labels": "address,label\nx,1\n"}, "none of its 1 addresses"),
    ],
)
def test_bad_input_names_file_place_and_cause(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


def test_the_default_network_is_fit_for_the_paper_grid():
    network = load_network(Data())
    summary = summarise(
        PhishingBenchmark(network), parse_settings({"component": "largest"}).benchmark.fields
    )
    assert network.synthetic
    assert min(row[i] for i, row in enumerate(summary["reappearing"])) >= 30
    assert min(row[i + 1] for i, row in enumerate(summary["reappearing"][:-1])) > 0
    assert min(summary["stage_new_labelled_normal"]) >= 30
    assert network.fingerprint == load_network(Data()).fingerprint


ODD_ENDS = ["0xab", "0xAB", " 0xab", "0xab ", "0xab\u00a0", "0xe\u0301", "0xé", "0xzz", "0Xab", "A"]


@pytest.mark.parametrize("whole", [True, False])
def test_stored_numbers_and_addresses_read_as_their_text_does(tmp_path, whole):
    """A Parquet file takes short cuts that a CSV file cannot."""
    rng, count = np.random.default_rng(0), len(ODD_ENDS)
    values = rng.integers(2**62, size=count) if whole else 10.0 ** rng.uniform(-30, 30, count)
    times = 1_500_000_000_000 + np.arange(count) * (1 if whole else 0.1)
    columns = {"from": ODD_ENDS, "to": ODD_ENDS[::-1], "timestamp": times, "value": values}
    table = pd.DataFrame(columns)
    table.to_parquet(tmp_path / "log.parquet")
    table.to_csv(tmp_path / "log.csv", index=False)
    stored, text = (load_network(Data(tmp_path / f"log.{k}", ["0xab"])) for k in ("parquet", "csv"))
    assert stored.fingerprint == text.fingerprint
    assert stored.accounts.tolist() == ["0xab", "0xzz", "0xé", "A"]
