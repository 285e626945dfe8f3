"""The settings that cut a network of transactions into stages and splits."""

from typing import Literal

from cgl.api import Field, Fields

#: How the methods paragraph says their values.
NETWORK_PHRASES = {
    "component": {"all": "all of it", "largest": "its largest weakly connected component"},
    "partition": {
        "positives": "near-equal numbers of new phishing accounts",
        "time": "equal durations",
    },
}


class NetworkFields(Fields):
    """How a network of transactions falls into stages, and its accounts into splits.

    Fields:
        stages: How many stages the history is cut into. A stream with up to 100 distinct times has
            one for each by default.
        partition: Cut transactions into stages with equal numbers of new phishing accounts, or of
            equal length in time.
        component: Use all accounts of the transactions, or only the largest weakly connected
            component.
        degrees: Whether an account's degree counts its merged edges or its transactions.
        val_share: The share of the samples that is held out for validation.
        test_share: The share that is held out for testing.
        split_seed: Draws the validation accounts where `split` is `account`, and the validation
            nodes of a stream.
    """

    stages: int = Field(10, ge=1, le=1000)
    partition: Literal["positives", "time"] = "positives"
    component: Literal["all", "largest"] = "all"
    degrees: Literal["edges", "transactions"] = "edges"
    val_share: float = Field(0.1, gt=0, lt=1)
    test_share: float = Field(0.2, gt=0, lt=1)
    split_seed: int = Field(0, ge=0, lt=2**63)
