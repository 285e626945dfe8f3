"""Folders, names and columns as users have them, and files of kinds that are not read."""

import gzip

import pytest

from cgl.common.errors import InputError
from tests.io.transactions.logs import LOG, A, B, fingerprint, load, saved


@pytest.mark.parametrize("inner", ["", "{} first-order nodes", "first-order nodes"])
def test_xblocks_phishing_and_non_phishing_folders(tmp_path, inner):
    for kind, address, rows in (("Phishing", A, LOG[:2]), ("Non-phishing", B, LOG[2:])):
        saved(tmp_path / kind / inner.format(kind) / f"{address}.csv", rows)
        saved(tmp_path / kind / f"{kind} second-order nodes" / f"{address}.csv", LOG)
    network = load(tmp_path, None)
    assert network.fingerprint == fingerprint(labels={A: 1, B: 0})
    assert "Non-phishing second-order nodes" in network.reading.notes[0]


@pytest.mark.parametrize("name", ["[x] a\\b", "a\\b", "[DATA] 2nd-order", "a*?{b}"])
def test_a_folder_is_found_by_its_very_name(tmp_path, name):
    folder = tmp_path / name
    saved(tmp_path / "x a" / "b" / "log-1.csv", LOG[:1])  # which the name matches as a glob
    saved(folder / "log-1.csv", LOG[:1])
    last = saved(folder / "log-2.csv", LOG[1:3])
    LOG[3:].to_parquet(folder / "log-3.parquet")
    labels = saved(folder / "labels.csv", A)
    assert load(folder, None).fingerprint == fingerprint()
    assert load(folder / "log-*", labels).fingerprint == fingerprint()
    saved(last, LOG[1:3].assign(value="x"))
    with pytest.raises(InputError) as refusal:
        load(folder, None)
    assert str(refusal.value).startswith(f"{last}, line 2")


@pytest.mark.parametrize(
    "names",
    ["source,target,timestamp,amount", "Sender,Receiver,Date,Amount (ETH)", "src,dst,time,weight"],
)
def test_common_names_of_columns(names):
    assert load(LOG.set_axis(names.split(","), axis=1)).fingerprint == fingerprint()


def test_a_newer_name_never_displaces_an_older_one():
    log = LOG.assign(source="etherscan", sender="x", date="2020-01-01", time=0, weight=9)
    assert load(log[log.columns[::-1]]).fingerprint == fingerprint()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("cora.npz", b"PK\x03\x04", "a NumPy file"),
        ("graph.pt", b"PK\x03\x04", "a PyTorch file"),
        ("log.csv", "version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        ("log.json", "<!DOCTYPE html>\n<html>", "a web page"),
        ("log.csv", gzip.compress(b"from,to", mtime=0), "packed with gzip"),
        ("log.tgz", b"\x1f\x8b", "an archive"),
        ("AddrAddr_edgelist.csv", "input_address,output_address\na,b\n", "one of Elliptic++'s"),
        ("txs_features.csv", "txId,Time step,Local_feature_1\n1,1,0\n", "one of Elliptic++'s"),
        ("wallets_classes.csv", "address,class\na,1\nb,3\n", "one of Elliptic++'s"),
    ],
)
def test_a_file_that_is_not_read_is_told_what_it_is(tmp_path, name, content, kind):
    path = saved(tmp_path / name, content)
    for arguments in ((path, None), (path, [A]), (tmp_path, None), (LOG, path)):
        with pytest.raises(InputError) as refusal:
            load(*arguments)
        assert name in str(refusal.value)
        assert f"is {kind}" in str(refusal.value)


def test_labels_given_as_data(tmp_path):
    for text in (f"{A}\n{B}\n", f"address,label\n{A},1\n"):
        with pytest.raises(InputError, match=r"lists accounts, not transactions.*--labels"):
            load(saved(tmp_path / "list.csv", text), None)
