"""The settings that cut a network of transactions into stages and splits."""

from typing import Any, Literal

from cgl.api import Field, Fields
from cgl.benchmarks.transactions.moments import all_written, moments
from cgl.common.errors import InputError

#: How the methods paragraph says their values.
NETWORK_PHRASES = {
    "component": {"all": "all of it", "largest": "its largest weakly connected component"},
    "partition": {
        "positives": "near-equal numbers of new phishing accounts",
        "time": "equal durations",
        "given": "given beginnings",
    },
}


class NetworkFields(Fields):
    """How a network of transactions falls into stages, and its accounts into splits.

    Fields:
        stages: How many stages the history is cut into. A stream with up to 100 distinct times has
            one for each by default.
        partition: Cut transactions into stages with equal numbers of new phishing accounts, or of
            equal length in time. With `stage_starts` it is `given`.
        stage_starts: When each stage of transactions begins, as dates or Unix seconds between
            spaces. It takes the place of `stages` and `partition`.
        component: Use all accounts of the transactions, or only the largest weakly connected
            component.
        degrees: Whether an account's degree counts its merged edges or its transactions.
        val_share: The share of the samples that is held out for validation.
        test_share: The share that is held out for testing.
        split_seed: Draws the validation accounts where `split` is `account`, and the validation
            nodes of a stream.
    """

    stages: int = Field(10, ge=1, le=1000)
    partition: Literal["positives", "time", "given"] = "positives"
    stage_starts: str = ""
    component: Literal["all", "largest"] = "all"
    degrees: Literal["edges", "transactions"] = "edges"
    val_share: float = Field(0.1, gt=0, lt=1)
    test_share: float = Field(0.2, gt=0, lt=1)
    split_seed: int = Field(0, ge=0, lt=2**63)


def implied_by_starts(values: dict[str, Any]) -> dict[str, Any]:
    """The values that `stage_starts` decides. It is respelt, so that equal times give equal ids."""
    starts = moments(values["stage_starts"])
    if starts:
        return {"stage_starts": all_written(starts), "stages": len(starts), "partition": "given"}
    if values["partition"] == "given":
        raise InputError("partition = given needs stage_starts")
    return {"stage_starts": ""}
