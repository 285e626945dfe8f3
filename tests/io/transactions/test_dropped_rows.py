"""Which rows are no transfer, by the layout that they stand in."""

import pandas as pd
import pytest

from cgl.benchmarks.transactions.stages import Stages
from cgl.common.errors import InputError
from tests.io.transactions.logs import ETL_NAMES, LOG, A, B, fingerprint, load, saved, smallest

EXPLORER = LOG.drop(columns="value").assign(
    **{"Value_IN(ETH)": LOG["value"], "Value_OUT(ETH)": 0, "ErrCode": ""}
)


def test_the_status_of_internal_transactions_is_an_error_flag(tmp_path):
    internal = EXPLORER.rename(columns={"to": "TxTo"}).assign(ParentTxFrom=B, Type="call")
    rows = [internal.assign(Status=0), internal[:1].assign(Status=1)]
    network = load(saved(tmp_path / "internal.csv", pd.concat(rows)))
    assert (network.fingerprint, network.reading.dropped["failed"]) == (fingerprint(), 1)
    for success, failure in (("", "Error(0)"), (1, 0)):
        log = pd.concat([EXPLORER.assign(Status=success), EXPLORER[:1].assign(Status=failure)])
        assert load(log).fingerprint == fingerprint()


def test_traces_that_move_no_ether_are_counted_by_cause(tmp_path):
    calls = LOG.assign(value=smallest(18), trace_type="call", call_type="call", status=1)
    others = [
        calls[:2].assign(call_type="delegatecall"),
        calls[:1].assign(call_type="CALLCODE"),
        calls[:1].assign(call_type="staticcall", value=None),
        calls[:1].assign(trace_type="reward", call_type=None, **{"from": None}),
        calls[:1].assign(trace_type="genesis", call_type=None, **{"from": None}),
    ]
    log = pd.concat([*others, calls]).rename(columns=ETL_NAMES)
    network = load(saved(tmp_path / "traces.csv", log))
    assert network.fingerprint == fingerprint()  # with its transaction of value 0
    counts = {cause: count for cause, count in network.reading.dropped.items() if count}
    assert counts == {"delegatecall": 2, "callcode": 1, "staticcall": 1, "reward": 1, "genesis": 1}
    assert "2 of the type delegatecall" in network.notes()[0]
    with pytest.raises(InputError, match="data row 1: column 'from' is empty"):
        load(calls.assign(**{"from": None}))


def test_a_users_own_rewards_are_transfers():
    assert load(LOG.assign(type="reward")).fingerprint == fingerprint()


def test_losing_most_rows_is_loud_and_losing_all_is_refused(tmp_path):
    assert not load(LOG.assign(status=[1, 1, 0, 0])).reading.notes
    (warning,) = load(LOG.assign(status=[1, 0, 0, 0])).reading.notes
    assert warning.startswith("WARNING: most rows of DataFrame were dropped, 3 of 4: 3 failed.")
    lost = saved(tmp_path / "lost.csv", LOG[:1].assign(status=0))
    (warning,) = load([saved(tmp_path / "kept.csv", LOG), lost]).reading.notes
    assert "most rows of lost.csv were dropped, 1 of 1" in warning
    with pytest.raises(InputError, match=r"every row was dropped: 4 failed.*is_error=status"):
        load(LOG.assign(status=0))
    assert load(LOG.assign(status=0), columns={"is_error": "status"}).fingerprint == fingerprint()


@pytest.mark.parametrize("partition", ["positives", "time"])
def test_a_log_with_one_timestamp_is_told_so(partition):
    network = load(LOG.assign(timestamp=1.5e9), [A, B])
    with pytest.raises(InputError, match=r"same timestamp \(1500000000 in") as refusal:
        Stages(network, 2, partition)
    assert "lower" not in str(refusal.value)
    assert Stages(network, 1, partition).bounds.tolist() == [0, 4]


def test_a_trace_with_an_error_has_failed_and_so_have_the_calls_below_it(tmp_path):
    calls = LOG.assign(hash="0x1", trace_address=["", "0", "10", "2,1"], status="")
    calls["error"] = ["", "None", "0", "false"]
    failed = calls[:1].assign(trace_address="1", error="Out of gas")
    undone = calls[:2].assign(trace_address=["1,0", "1,0,3"])
    network = load(saved(tmp_path / "traces.csv", pd.concat([calls, failed, undone])))
    assert (network.fingerprint, network.reading.dropped["failed"]) == (fingerprint(), 3)
    with pytest.raises(InputError, match=r"every row was dropped.*--column error="):
        load(LOG.assign(error=0.03))
    assert load(LOG.assign(error=0.03), columns={"error": ""}).fingerprint == fingerprint()
