"""One set of transactions, written in each layout, must give one network."""

import bz2
import csv
import gzip
import lzma
import zipfile
from decimal import Decimal

import pandas as pd
import pytest

from cgl.common.errors import InputError
from cgl.io.request import Data
from cgl.io.transactions.files import load_network
from cgl.io.transactions.network import TransactionNetwork
from tests.commands import content

A, B, C, D = (f"0x{letter * 40}" for letter in "abcd")
ROWS = pd.DataFrame(
    [
        ("0x01", A, B, 1500000000, "1.5", False),
        ("0x02", B, C, 1500086400, "123.456789012345678", False),  # too many wei for 64 bits
        ("0x02", B, D, 1500086400, "0.1", False),  # another transfer of the same transaction
        ("0x03", C, A, 1501000000, "0", False),
        ("0x04", C, A, 1501000000, "0", False),  # the same content, in another transaction
        ("0x05", A, C, 1502000000, "7", True),
        ("0x06", A, "", 1503000000, "0", False),
    ],
    columns=["hash", "from", "to", "timestamp", "value", "failed"],
)
GOOD = ROWS.loc[:4, "from":"value"].astype({"value": float})
LABELS = pd.DataFrame({"address": [A, B], "label": [1, 0]})
EXPECTED = TransactionNetwork.from_tables(GOOD, LABELS.set_index("address")["label"]).fingerprint
DATES = pd.to_datetime(ROWS["timestamp"], unit="s")
WEI = ROWS["value"].map(lambda text: int(Decimal(text) * 10**18)).astype(object)


@pytest.fixture
def labels(tmp_path):
    LABELS.to_csv(tmp_path / "labels.csv", index=False)
    return tmp_path / "labels.csv"


def own(address):
    return ROWS[(ROWS["from"] == address) | (ROWS["to"] == address)]


def dropped(network):
    assert network.fingerprint == EXPECTED
    return [network.reading.dropped[each] for each in ("failed", "contract_creations", "repeated")]


def test_xblock_folders(tmp_path):
    names = {"hash": "TxHash", "from": "From", "to": "To", "timestamp": "TimeStamp"}
    for kind, address, end in (("Phishing", A, "\n"), ("Normal", B, "\r\n")):
        (folder := tmp_path / f"{kind} first-order nodes").mkdir()
        table = own(address).assign(isError=ROWS["failed"].astype(int)).drop(columns="failed")
        table.rename(columns=names).to_csv(folder / f"{address}.csv", lineterminator=end)
    table[:0].rename(columns=names).to_csv(folder / f"0x{'e' * 40}.csv")
    (tmp_path / "Phishing second-order nodes").mkdir()
    before = content(tmp_path)
    network = load_network(Data(tmp_path))
    assert dropped(network) == [1, 1, 1]
    assert (network.reading.files, network.reading.rows, network.unmatched_labels) == (3, 8, 1)
    assert "not read: Phishing second-order nodes" in network.reading.notes[0]
    assert content(tmp_path) == before

    (last := folder / f"0x{'f' * 40}.csv").write_text((folder / f"{B}.csv").read_text()[:-4])
    with pytest.raises(InputError, match=f"{last.name}, line 4, data row 3: has fewer fields"):
        load_network(Data(tmp_path))
    last.rename(folder / f"{A}.csv")
    with pytest.raises(InputError, match=f"{A} has two different labels"):
        load_network(Data(tmp_path))


def test_etherscan_exports(tmp_path, labels):
    for address, called in ((A, "Txhash"), (B, "Transaction Hash")):
        rows = own(address)
        table = pd.DataFrame(
            {
                called: rows["hash"],
                "UnixTimestamp": rows["timestamp"],
                "DateTime (UTC)": DATES[rows.index],
                "From": rows["from"].str.upper(),
                "To": rows["to"],
                "Value_IN(ETH)": rows["value"].where(rows["to"] == address, "0"),
                "Value_OUT(ETH)": rows["value"].where(rows["from"] == address, "0"),
                "CurrentValue @ $1,800.5/Eth": "0",
                "Status": rows["failed"].map({True: "Error(0)", False: ""}),
            }
        )
        header, *lines = table.to_csv(index=False, quoting=csv.QUOTE_ALL).splitlines()
        text = "\r\n".join([header, *(f'{line},""' for line in lines)])  # as Etherscan ends them
        (tmp_path / f"export-{address}.csv").write_text(text)
    files = sorted(tmp_path.glob("export-*"))
    for data in (Data(tmp_path), Data(tmp_path / "*.csv", labels), Data(files * 2, labels)):
        assert dropped(load_network(data)) == [1, 1, 1]


@pytest.mark.parametrize("form", ["csv", "bigquery", "parquet", "frame"])
def test_ethereum_etl_tables(tmp_path, labels, form):
    table = pd.DataFrame(
        {
            "hash": ROWS["hash"],
            "from_address": ROWS["from"],
            "to_address": ROWS["to"].mask(ROWS["to"] == ""),
            "value": WEI,
            "block_timestamp": ROWS["timestamp"],
            "receipt_status": (1.0 - ROWS["failed"]).mask(ROWS.index == 0),
        }
    )
    source = tmp_path / "table.csv"
    if form == "bigquery":
        table["block_timestamp"] = DATES.dt.strftime("%Y-%m-%d %H:%M:%S UTC")
    table.to_csv(source, index=False)
    if form in ("parquet", "frame"):
        table["block_timestamp"] = DATES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        table.assign(value=WEI.map(Decimal)).to_parquet(source := tmp_path / "table.parquet")
    assert dropped(load_network(Data(table if form == "frame" else source, labels))) == [1, 1, 0]


def test_equal_transfers_of_one_transaction_differ_by_their_place(labels):
    table = GOOD.assign(hash="0x01", trace_address=["", "0", "1", "2", "3"])
    assert dropped(load_network(Data(table, labels))) == [0, 0, 0]
    assert (
        load_network(Data(table.drop(columns="trace_address"), labels)).counts()["transactions"]
        == 4
    )


def test_any_table_by_naming_its_columns_and_units():
    table = pd.DataFrame(
        {
            "payer": GOOD["from"],
            "payee": GOOD["to"],
            "at": GOOD["timestamp"] * 10**6,
            "sum": WEI[:5],
        }
    )
    labels = LABELS.set_axis(["who", "bad"], axis=1)
    columns = {"from": "payer", "to": "payee", "timestamp": "at", "value": "sum"}
    with pytest.raises(InputError, match=r"no column 'from'.*--column from=NAME"):
        load_network(Data(table, LABELS))
    columns |= {"address": "who", "label": "bad"}
    network = load_network(Data(table, labels, columns=columns, value_unit="wei", time_unit="us"))
    assert dropped(network) == [0, 0, 0]
    as_ether = load_network(Data(table, labels, columns=columns, time_unit="us"))
    assert "--value-unit wei" in as_ether.reading.notes[0]


def test_a_status_of_unknown_words_is_ignored_aloud(labels):
    table = GOOD.assign(status=["A", "B", "failed", "A", "A"])
    network = load_network(Data(table, labels))
    assert dropped(network) == [0, 0, 0]
    assert "'status'" in network.reading.notes[0]
    with pytest.raises(InputError, match="data row 1: column 'status' holds 'A'"):
        load_network(Data(table, labels, columns={"status": "status"}))


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "zip", "xlsx", "parquet"])
def test_packed_files_whole_and_cut_off(tmp_path, labels, ending):
    path, text = tmp_path / f"table.{ending}", GOOD.to_csv(index=False).encode()
    if ending == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("table.csv", text)
    elif ending == "xlsx":
        GOOD.astype({"value": str}).to_excel(path, index=False, startrow=2)
    elif ending == "parquet":
        GOOD.to_parquet(path)
    else:
        packer = {"csv.gz": gzip, "csv.bz2": bz2, "csv.xz": lzma}[ending]
        path.write_bytes(packer.compress(text))
    assert dropped(load_network(Data(path, labels))) == [0, 0, 0]
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"table.{ending}: cannot be"):
        load_network(Data(path, labels))
