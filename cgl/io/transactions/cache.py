"""Networks that were read before, by the content of their files.

The key is a hash of the files' names and contents, the options and the code that reads them, so an
edited file is always read again. The eight most recent networks are kept in the user's cache
folder, which is `~/.cache/cgl-sweep` on Linux unless `CGL_SWEEP_CACHE` names another. It can be
deleted at any time.
"""

import hashlib
import json
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from cgl.io.cache import folder
from cgl.io.row_counts import RowCount
from cgl.io.transactions.network import Reading, TransactionNetwork

_KEPT = 8  # the most recently used
_ARRAYS = ("label", "sender", "receiver", "time", "amount")
_DERIVED = ("components", "born", "activity")  # every start needs these
_BLOCK = 1 << 26  # bytes of a file that one thread hashes


def cached(
    files: list[Path], options: object, read: Callable[[], TransactionNetwork]
) -> TransactionNetwork:
    """What `read` gives, or gave for the same bytes, options and reading code."""
    before = _marks(files)
    code = sorted(Path(__file__).parents[1].rglob("*.py"))
    key = hashlib.sha256(json.dumps([options, *_digests([*files, *code])]).encode()).hexdigest()
    path = folder() / f"network-{key[:32]}.npz"
    with suppress(OSError, zipfile.BadZipFile, EOFError, KeyError, ValueError):  # absent or damaged
        return _load(path)
    network = read()
    if _marks(files) == before:  # else it was edited meanwhile, and the key is another file's
        try:
            _save(network, path)
        except OSError as error:
            print(f"Note: the data could not be cached: {error}", file=sys.stderr)
    return network


def _marks(files: list[Path]) -> list[tuple[int, int, int]]:
    return [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]


def _digests(files: list[Path]) -> Iterable[tuple[str, list[str]]]:
    with ThreadPoolExecutor() as pool:
        for path in files:
            starts = range(0, path.stat().st_size, _BLOCK)
            spread = pool.map if len(starts) > 1 else map
            yield path.suffix, list(spread(partial(_digest, path), starts))


def _digest(path: Path, start: int) -> str:
    digest, step = hashlib.sha256(), min(_BLOCK, 1 << 18)
    with path.open("rb") as file:
        file.seek(start)
        for _ in range(0, _BLOCK, step):
            if not (content := file.read(step)):
                break
            digest.update(content)
    return digest.hexdigest()


def _save(network: TransactionNetwork, path: Path) -> None:
    _, offsets, text = pa.array(network.accounts, pa.large_string()).buffers()
    names = ("fingerprint", *_DERIVED, *_ARRAYS, "reported")
    with ThreadPoolExecutor(2) as pool:
        arrays = dict(zip(names, pool.map(partial(getattr, network), names), strict=True))
    facts = [arrays.pop("fingerprint"), network.unmatched_labels, asdict(network.reading)]
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        np.savez(
            draft := Path(scratch, path.name),
            offsets=np.frombuffer(offsets, np.int64),
            text=np.frombuffer(text, np.uint8),
            facts=json.dumps(facts),
            **{name: array for name, array in arrays.items() if array is not None},
        )
        draft.replace(path)
    entries = sorted(path.parent.glob("network-*.npz"), key=lambda each: each.stat().st_mtime)
    for old in entries[:-_KEPT]:
        old.unlink(missing_ok=True)


def _load(path: Path) -> TransactionNetwork:
    with path.open("rb") as file, np.load(file) as stored:  # which verifies each array's checksum
        with ThreadPoolExecutor() as pool:
            loaded = pool.map(stored.__getitem__, (*_ARRAYS, *_DERIVED))
            buffers = (pa.py_buffer(stored[name]) for name in ("offsets", "text"))
            names = pa.LargeStringArray.from_buffers(len(stored["label"]), *buffers)
            accounts = names.to_numpy(zero_copy_only=False)
            arrays = {name: next(loaded) for name in _ARRAYS}
            derived = dict(zip(_DERIVED, loaded, strict=True))
        fingerprint, unmatched, reading = json.loads(stored["facts"].item())
        for key in ("logs", "label_lists"):
            reading[key] = [RowCount(**each) for each in reading[key]]
        network = TransactionNetwork(
            accounts,
            **arrays,
            unmatched_labels=unmatched,
            reported=stored.get("reported"),
            reading=Reading(**reading),
        )
        vars(network).update(derived, fingerprint=fingerprint)
    with suppress(OSError):
        path.touch()
    return network
