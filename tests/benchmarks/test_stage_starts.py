"""Stages that begin at given moments."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgl.benchmarks.transactions.moments import moment, written
from cgl.common.errors import InputError
from cgl.settings import schema_of
from cgl.settings.identity import dataset_key
from sweep.config.grid_files import load_grid
from tests.commands import small_network

STARTS = "2017-07-01 2018-06-01 2019-03-01T12:00:00"
SECONDS = [1498867200, 1527811200, 1551441600]


def built(starts, benchmark="phishing", **fields):
    settings = schema_of().parse({"benchmark": benchmark, "stage_starts": starts} | fields)
    return settings.benchmark.code(small_network()).build(settings.benchmark.fields, "new", 0)


@pytest.mark.parametrize("benchmark", ["phishing", "nodes"])
def test_an_account_is_new_in_the_stage_of_its_first_transaction(benchmark):
    network = small_network()
    members = built(STARTS, benchmark, stages=7).members()
    stages = members.groupby("sample")["stage"].min()
    assert set(stages) == {1, 2, 3}
    for name, stage in stages.items():
        account = np.searchsorted(network.accounts, name)
        born = network.time[(network.sender == account) | (network.receiver == account)][0]
        assert stage == sum(start <= born for start in SECONDS)


def test_every_spelling_in_a_grid_names_the_same_stages(tmp_path):
    spellings = [STARTS, str(SECONDS)[1:-1], "2017-07-01,2018-06-01 2019-03-01T14:00:00+02:00"]
    keys = set()
    for spelling in spellings:
        (path := tmp_path / "grid.toml").write_text(f"[fixed]\nstage_starts = {spelling!r}")
        grid = load_grid(str(path), {})
        keys.add(dataset_key("", grid.cells[0].settings({}), 0))
    assert len(keys) == 1
    assert dataset_key("", schema_of().parse({"stage_starts": STARTS[:21]}), 0) not in keys


@given(st.integers(0, 10**10) | st.floats(1, 1e10))
def test_a_written_moment_is_read_back_exactly(seconds):
    assert moment(written(seconds), "") == seconds


@pytest.mark.parametrize(
    ("starts", "message"),
    [
        ("2017-07-01 June", "'June' is neither Unix seconds nor a date"),
        ("2017-07-01 2018-02-30", "'2018-02-30' is neither"),
        ("2018-06-01 2017-07-01", "must rise, but 2017-07-01 follows 2018-06-01"),
        ("2018-06-01", "must list the beginning of the first stage too"),
        ("2017-07-01 2030-01-01", "begins at 2030-01-01 has no transaction"),
    ],
)
def test_beginnings_that_cannot_be_used_are_refused(starts, message):
    with pytest.raises(InputError, match=message):
        built(starts)


def test_the_number_of_stages_cannot_vary_beside_their_beginnings():
    with pytest.raises(InputError, match="takes the place of stages"):
        load_grid("quick", {"stage_starts": [STARTS], "stages": [2, 3]})
