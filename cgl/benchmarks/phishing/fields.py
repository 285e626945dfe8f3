"""The settings of the phishing benchmark. docs/benchmark.md gives the rules behind them."""

from typing import Any, Literal

from cgl.api import Field
from cgl.benchmarks.future import FutureFields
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
PROTOCOLS["future"] = PROTOCOLS["strict"] | {"heldout": "future"}
#: The baselines' own defaults are calibrated under `strict`, and these in the same way under
#: `paper`, whose raw features give gradients of another size.
PAPER_STRENGTHS = {
    "ewc_lambda": 1e4,
    "lwf_lambda": 0.01,
    "mas_lambda": 1.0,
    "twp_lambda_loss": 1e4,
    "twp_lambda_topology": 1e6,
}


class PhishingFields(NetworkFields, FutureFields):
    """Also how samples are cut, and the switches that `protocol` presets.

    Fields:
        edges: `drop` removes the transactions between accounts that were new in different stages.
        drop_old_to_old: Whether `drop` also removes a stage's transactions between two older
            accounts.
        hops: How many edges a sample reaches out from its centre.
        max_neighbours: With more than one hop, how many other accounts each account leads to.
        subsample: `strict` cuts every set of samples to the size that it has under that protocol.
        protocol: Sets the defaults of the seven fields below. `paper` is the KAR paper's, which
            leaks. It also has its own strengths for EWC, LwF, MAS and TWP. `future` tests each
            stage before it trains on it.
        label_feature: Whether each account's label is among its features.
        split: Deal accounts into training, validation and test anew in each stage, or once for
            good.
        heldout: Test each strategy on samples of the kind that it trains on, all on the same
            ones, or all on each stage's new accounts before they are trained on.
        train_graph: Cut training samples from the graph that the strategy prescribes, or always
            from that of all transactions so far.
        negatives: Draw negatives from all accounts that are not labelled phishing, or from those
            labelled normal.
        balance: If negatives run short, cut the phishing accounts to match, or weight the classes.
        features: Use degrees and amounts as they are, or as log(1 + x).
        observe: Under `future`, when an account is judged: at the end of its `stage`, or after a
            time such as `7 days` or `3 transactions`.
        most_negatives: Under `future`, how many of a stage's new negatives are used at most.
        phishing_share: Under `future`, the real share of phishing among new accounts, to which
            precisions are reweighted. The default is that of the KAR paper's network, and 0 keeps
            the share that the samples have.
        false_alarm_rate: Under `future`, the share of the negatives that Recall may flag.
        top_k: Under `future`, how many of a stage's accounts Precision looks at.
    """

    edges: Literal["keep", "drop"] = "keep"
    drop_old_to_old: bool = True
    hops: int = Field(1, ge=1, le=4)
    max_neighbours: int = Field(20, ge=1, le=10**6)
    subsample: Literal["none", "strict"] = "none"

    protocol: Literal["paper", "strict", "future"] = "strict"
    label_feature: bool = False
    split: Literal["stage", "account"] = "account"
    heldout: Literal["own", "shared", "future"] = "shared"
    train_graph: Literal["strategy", "accumulated"] = "accumulated"
    negatives: Literal["any", "normal"] = "normal"
    balance: Literal["cut", "weight"] = "weight"
    features: Literal["raw", "log"] = "log"

    observe: str = "stage"
    most_negatives: int = Field(2000, ge=1, le=10**7)
    phishing_share: float = Field(0.0004, ge=0, lt=1)
    false_alarm_rate: float = Field(0.01, gt=0, lt=1)
    top_k: int = Field(100, ge=1)


SCORING_FIELDS = ("phishing_share", "false_alarm_rate", "top_k")
FUTURE_FIELDS = (*FutureFields.model_fields, "observe", "most_negatives", *SCORING_FIELDS)
#: Other values of these would show a sample what came after it, or have no meaning.
FIXED_UNDER_FUTURE = {"edges": "keep", "component": "all", "subsample": "none"} | {
    name: PROTOCOLS["future"][name] for name in ("label_feature", "split", "train_graph", "balance")
}
