import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from cgl.io.request import Data
from cgl.io.transactions import cache, files
from tests.commands import small_network, write_files


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads the folder, and says whether that read its tables."""
    monkeypatch.setenv("CGL_SWEEP_CACHE", str(tmp_path / "cache"))
    write_files(small_network(), tmp_path)
    reads, read = [], files.read_transactions
    monkeypatch.setattr(files, "read_transactions", lambda *a: reads.append(1) or read(*a))

    def load(**options):
        reads.clear()
        return files.load_network(Data(tmp_path, **options)), bool(reads)

    return load


def test_the_second_time_reads_nothing_and_gives_everything(load):
    (first, read), (second, again) = load(), load()
    assert (read, again) == (True, False)
    for name in ("accounts", "label", "sender", "receiver", "time", "amount", "components"):
        np.testing.assert_array_equal(getattr(second, name), getattr(first, name), strict=True)
    assert second.reading == first.reading
    assert second.fingerprint == small_network().fingerprint
    assert load(cache=False)[1]
    assert load(value_unit="gwei")[0].amount.sum() == pytest.approx(first.amount.sum() / 1e9)


@pytest.mark.parametrize("name", ["transactions.csv", "labels.csv"])
def test_an_edit_that_keeps_size_and_date_is_seen(load, tmp_path, name):
    before, path = load()[0], tmp_path / name
    stat, text = path.stat(), path.read_text()
    path.write_text(text[:-2] + ("0" if text[-2] != "0" else "1") + "\n")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert load()[0].fingerprint != before.fingerprint


def test_what_another_release_read_is_not_served(load, tmp_path, monkeypatch):
    code = shutil.copytree(Path(cache.__file__).parents[1], tmp_path / "cache" / "release")
    monkeypatch.setattr(cache, "__file__", str(code / "transactions" / "cache.py"))
    assert [load()[1], load()[1]] == [True, False]
    (code / "dates.py").write_text("# reads otherwise")
    assert load()[1]


def test_a_damaged_or_unwritable_cache_costs_only_time(load, monkeypatch, tmp_path, capsys):
    expected = load()[0]
    (entry,) = cache.folder().iterdir()
    whole = entry.read_bytes()
    at = whole.index(expected.amount.tobytes())
    for damaged in (whole[:1000], b"", whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
        entry.write_bytes(damaged)
        network, read = load()
        assert read
        assert network.fingerprint == expected.fingerprint
    monkeypatch.setenv("CGL_SWEEP_CACHE", str(tmp_path / "labels.csv"))
    assert load()[0].fingerprint == expected.fingerprint
    assert "could not be cached" in capsys.readouterr().err
