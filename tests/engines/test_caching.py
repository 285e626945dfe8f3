"""Numba's cache only saves time, so no fault of it may fail a kernel."""

import errno

import numpy as np
import pytest
from numba.core import caching, config

from cgl.engines.compiled.calls import Doubles, Kernel
from tests.sweep.execution.test_portability import imports


def doubling(x: Doubles) -> None:
    x[0, 0] *= 2


def run():
    """As a new process would. Returns whether the kernel came from the cache."""
    kernel, x = Kernel(doubling), np.full((1, 1), 21.0)
    kernel(x)
    assert x[0, 0] == 42
    return bool(kernel._code.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The only place where Numba may keep its cache."""
    (only,) = [each for each in caching.CacheImpl._locator_classes if "Provided" in each.__name__]
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [only])
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cut_file_is_replaced(folder, suffix, share):
    run()
    (file,) = folder.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert [run(), run()] == [False, True]


def test_no_folder_need_be_writable(folder):
    folder.touch()  # a file in its place stops root too
    assert [run(), run()] == [False, False]


def test_the_disk_may_be_full(folder, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert not run()


def test_one_module_holds_all_use_of_the_cache():
    assert imports(r"\bcache=True|numba\.core\.caching|enable_caching") == ["jit.py"]
