"""A file that is damaged and moved away is made again, and no table loses a seed unnoticed."""

import shutil

import pytest

import sweep
from cgl.benchmarks.links.reading import read_edges
from sweep.storage.parquet import part_keys, part_path
from tests.benchmarks.links import streams

pytestmark = pytest.mark.slow

LINKS = streams.FIELDS | {"strategy": "popularity"}


@pytest.fixture(scope="module")
def sweeps(store, tmp_path_factory):
    """By table, a sweep that has it, with the call that made it."""

    def made(*arguments):
        return store(tmp_path_factory.mktemp("whole"), *arguments), arguments

    tables = dict.fromkeys(["metrics", "forward", "losses", "trained"], made({"strategy": "naive"}))
    return tables | {"ranks": made(LINKS, read_edges(sweep.Data(streams.table())))}


@pytest.mark.parametrize("table", ["metrics", "ranks", "forward", "losses", "trained"])
def test_a_part_that_is_moved_away_is_missed_and_made_again(sweeps, store, tmp_path, table):
    whole, arguments = sweeps[table]
    folder = shutil.copytree(whole, tmp_path / "copy")
    path = part_path(folder, table, min(set(part_keys(folder, table)) - {"empty"}))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(sweep.InputError, match=r"is damaged.*Move it away"):
        sweep.load(folder)
    path.unlink()
    with pytest.raises(sweep.InputError, match="is missing; run the sweep's command again"):
        sweep.load(folder)
    assert sweep.load(store(folder, *arguments)).summary.equals(sweep.load(whole).summary)
    assert path.exists()


def test_a_damaged_manifest_is_made_again_from_the_stored_trials(sweeps, store, tmp_path):
    whole, arguments = sweeps["metrics"]
    folder = shutil.copytree(whole, tmp_path / "copy")
    (folder / "manifest.json").write_text('{"half')
    with pytest.raises(sweep.InputError, match="move it away and run the sweep's first command"):
        sweep.load(folder)
    (folder / "manifest.json").rename(folder / "manifest.damaged")
    store(folder, *arguments, limit=0)
    assert sweep.load(folder).summary.equals(sweep.load(whole).summary)
