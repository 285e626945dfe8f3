"""The settings of the phishing benchmark. docs/benchmark.md gives the rules behind them."""

from typing import Any, Literal

from cgl.api import Field
from cgl.benchmarks.transactions.fields import NetworkFields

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
#: The baselines' own defaults are calibrated under `strict`, and these in the same way under
#: `paper`, whose raw features give gradients of another size.
PAPER_STRENGTHS = {
    "ewc_lambda": 1e4,
    "lwf_lambda": 0.01,
    "mas_lambda": 1.0,
    "twp_lambda_loss": 1e4,
    "twp_lambda_topology": 1e6,
}


class PhishingFields(NetworkFields):
    """Also how samples are cut, and the switches that `protocol` presets.

    Fields:
        edges: `drop` removes the transactions between accounts that were new in different stages.
        drop_old_to_old: Whether `drop` also removes a stage's transactions between two older
            accounts.
        hops: How many edges a sample reaches out from its centre.
        max_neighbours: With more than one hop, how many other accounts each account leads to.
        subsample: `strict` cuts every set of samples to the size that it has under that protocol.
        protocol: Sets the defaults of the seven fields below. `paper` is the KAR paper's, which
            leaks. It also has its own strengths for EWC, LwF, MAS and TWP.
        label_feature: Whether each account's label is among its features.
        split: Deal accounts into training, validation and test anew in each stage, or once for
            good.
        heldout: Test each strategy on samples of the kind that it trains on, or all on the same
            ones.
        train_graph: Cut training samples from the graph that the strategy prescribes, or always
            from that of all transactions so far.
        negatives: Draw negatives from all accounts that are not labelled phishing, or from those
            labelled normal.
        balance: If negatives run short, cut the phishing accounts to match, or weight the classes.
        features: Use degrees and amounts as they are, or as log(1 + x).
    """

    edges: Literal["keep", "drop"] = "keep"
    drop_old_to_old: bool = True
    hops: int = Field(1, ge=1, le=4)
    max_neighbours: int = Field(20, ge=1, le=10**6)
    subsample: Literal["none", "strict"] = "none"

    protocol: Literal["paper", "strict"] = "strict"
    label_feature: bool = False
    split: Literal["stage", "account"] = "account"
    heldout: Literal["own", "shared"] = "shared"
    train_graph: Literal["strategy", "accumulated"] = "accumulated"
    negatives: Literal["any", "normal"] = "normal"
    balance: Literal["cut", "weight"] = "weight"
    features: Literal["raw", "log"] = "log"
