import pandas as pd
import pytest

from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.benchmarks.summary import summarise
from cgl.data.files import load_network
from cgl.errors import InputError
from cgl.settings import Settings

CLEAN = """from,to,timestamp,value
0xaa,0xbb,1500000000,1.5
0xbb,007,1500086400,0
NA,0xaa,1500172800,2000
"""
LABELS = "address,label\n0xaa,1\n0xbb,0\n"


@pytest.fixture
def read(tmp_path):
    def read(transactions=CLEAN, labels=LABELS):
        (tmp_path / "transactions.csv").write_bytes(transactions.encode())
        (tmp_path / "labels.csv").write_bytes(labels.encode())
        return load_network(tmp_path, None)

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
        CLEAN.replace(",", ", "),
        CLEAN + ",,,\n\n",
        CLEAN.replace("from,to", "From,TO").replace("0xaa", "0xAA", 1),
        CLEAN.replace("1500000000", "2017-07-14 02:40:00").replace("2000\n", "2e3\n"),
        CLEAN.replace("1500000000", "2017-07-14T04:40:00+02:00"),
        "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
    ],
)
def test_as_users_save_it(read, saved):
    assert read(saved).fingerprint == read().fingerprint


def test_parquet_gives_the_same_network(read, tmp_path):
    expected = read().fingerprint
    path = tmp_path / "odd [name]*.parquet"
    pd.read_csv(tmp_path / "transactions.csv", keep_default_na=False).to_parquet(path)
    assert load_network(path, tmp_path / "labels.csv").fingerprint == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"transactions": CLEAN.replace("value", "eth")}, "transactions.csv: no column 'value'"),
        ({"transactions": CLEAN.replace("1.5", "-1")}, "data row 1: column 'value' holds '-1'"),
        ({"transactions": CLEAN.replace("1.5", "nan")}, "data row 1: column 'value'"),
        ({"transactions": CLEAN.replace(",007", ",")}, "data row 2: column 'to' is empty"),
        ({"transactions": CLEAN.replace("172800", "172800000")}, "row 3.*not milliseconds"),
        ({"transactions": CLEAN.replace("1500000000", "01/02/2017")}, "holds '01/02/2017'"),
        ({"transactions": CLEAN.splitlines()[0]}, "no rows"),
        ({"labels": LABELS + "0xAA,0\n"}, "labels.csv, data rows 1 and 3: 0xaa has two"),
        ({"labels": LABELS + "NA,2\n"}, "labels.csv, line 4, data row 3: column 'label' holds '2'"),
        ({"labels": "address,label\nx,1\n"}, "none of its 1 addresses"),
    ],
)
def test_bad_input_names_file_place_and_cause(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


def test_the_default_network_is_fit_for_the_paper_grid():
    network = load_network(None, None)
    summary = summarise(PhishingBenchmark(network), Settings.parse({"component": "largest"}))
    assert network.synthetic
    assert min(row[i] for i, row in enumerate(summary["reappearing"])) >= 30
    assert min(row[i + 1] for i, row in enumerate(summary["reappearing"][:-1])) > 0
    assert min(summary["stage_new_labelled_normal"]) >= 30
    assert network.fingerprint == load_network(None, None).fingerprint
