"""The settings of the phishing benchmark. docs/grids.md describes them."""

from typing import Any, Literal

from cgl.api import Field, Fields

PROTOCOLS: dict[str, dict[str, Any]] = {
    "paper": {
        "label_feature": True,
        "split": "stage",
        "heldout": "own",
        "train_graph": "strategy",
        "negatives": "any",
        "balance": "cut",
        "features": "raw",
    },
    "strict": {
        "label_feature": False,
        "split": "account",
        "heldout": "shared",
        "train_graph": "accumulated",
        "negatives": "normal",
        "balance": "weight",
        "features": "log",
    },
}


class NetworkFields(Fields):
    """How a network of transactions falls into stages, and its accounts into splits."""

    stages: int = Field(10, ge=1, le=1000)
    partition: Literal["positives", "time"] = "positives"
    component: Literal["all", "largest"] = "all"
    degrees: Literal["edges", "transactions"] = "edges"
    val_share: float = Field(0.1, gt=0, lt=1)
    test_share: float = Field(0.2, gt=0, lt=1)
    split_seed: int = Field(0, ge=0, lt=2**63)


class PhishingFields(NetworkFields):
    """Also how samples are cut, and the switches that `protocol` presets."""

    edges: Literal["keep", "drop"] = "keep"
    drop_old_to_old: bool = True
    hops: int = Field(1, ge=1, le=4)
    max_neighbours: int = Field(20, ge=1, le=10**6)
    subsample: Literal["none", "strict"] = "none"

    protocol: Literal["paper", "strict"] = "paper"
    label_feature: bool = True
    split: Literal["stage", "account"] = "stage"
    heldout: Literal["own", "shared"] = "own"
    train_graph: Literal["strategy", "accumulated"] = "strategy"
    negatives: Literal["any", "normal"] = "any"
    balance: Literal["cut", "weight"] = "cut"
    features: Literal["raw", "log"] = "raw"
