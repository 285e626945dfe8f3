"""The metrics and words of the phishing benchmark's report."""

from functools import partial
from typing import Any, ClassVar

from cgl.api.words import Facts, ReportWords, name_of, shares, unit_of
from cgl.benchmarks.phishing.fields import PROTOCOLS
from cgl.benchmarks.transactions.fields import NETWORK_PHRASES
from cgl.phrases import listed, typed

_POOLED = "after the last stage, on the test samples of all stages together"
_PHRASES: dict[str, dict[Any, str]] = {
    **NETWORK_PHRASES,
    "edges": {"keep": "kept", "drop": "dropped"},
    "features": {"raw": "raw", "log": "scaled by log(1 + x)"},
    "label_feature": {True: "included", False: "did not include"},
    "negatives": {
        "any": "accounts not labelled phishing",
        "normal": "accounts labelled normal",
    },
    "balance": {
        "cut": "both classes were cut to the smaller",
        "weight": "the loss was weighted by class",
    },
    "split": {"stage": "at random within each stage", "account": "once, by account"},
    "heldout": {"own": "its own held-out samples", "shared": "the same held-out samples"},
    "train_graph": {
        "strategy": "the stage's own transactions (for KAR and retraining, all so far)",
        "accumulated": "all transactions so far",
    },
}


class PhishingWords(ReportWords):
    """Samples are accounts, and the second class is the one of interest."""

    sample = "account"
    labelled = ("edges", "strategy", "gnn")
    rare_class = 1
    formulas: ClassVar = {
        "F1": f"the F1 score of the phishing class {_POOLED}",
        "ROC-AUC": f"the area under the ROC curve {_POOLED}",
        "AP": f"the average precision of the phishing class {_POOLED}",
    }
    phrases: ClassVar = _PHRASES
    shared_test_remedy = "Under protocol = strict all strategies share one."

    def matrix(self, facts: Facts) -> str:
        kinds = {"cut": "accuracy", "weight": "mean recall of the two classes"}
        used = facts.used("balance")
        score = (
            kinds[used[0]]
            if len(used) == 1
            else f"accuracy (with balance = weight, the {kinds['weight']})"
        )
        return (
            f"R[i, j] is the {score} on stage j's test samples after training on stage i, "
            f"and T = {facts.stage_counts()}."
        )

    def protocol(self, facts: Facts) -> str:
        protocols = listed(facts.used("protocol"))
        changed = [
            name
            for settings in facts.benchmark_fields
            for name, preset in PROTOCOLS[settings.protocol].items()
            if getattr(settings, name) != preset
        ]
        if "variant" in facts.axes and (changed or len(facts.used("protocol")) > 1):
            protocols = "as each variant sets it"
        elif changed:
            values = (f"{n} = {listed(map(typed, facts.used(n)), 'or')}" for n in changed)
            protocols += f", but {listed(values)}"
        return protocols

    def leaks(self, fields: Any) -> list[str]:
        found = ["the label is a feature"] if fields.label_feature else []
        if fields.split == "stage":
            found.append("a tested account can also serve for training or for the search")
        return found

    def methods(self, facts: Facts) -> str:
        counts = "{transactions:,} transactions among {accounts:,} accounts, {positives:,} of them"
        names = listed(
            f"{name_of(each, 'network')} ({counts.format(**each.counts)} phishing; {unit_of(each)}"
            f"fingerprint {each.fingerprint[:12]})"
            for each in facts.datasets.values()
        )
        unlabelled = any(note.startswith("No account is labelled normal") for note in facts.notes)
        negatives = _PHRASES["negatives"]["any"] if unlabelled else self.say(facts, "negatives")
        say = partial(self.say, facts)
        return (
            f"We used {names} and cut {say('component')} into "
            f"{say('stages')} stages with {say('partition')}. Transactions between "
            f"stages were {say('edges')}. A sample is the {say('hops')}-hop subgraph of "
            f"an account; training samples were cut from {say('train_graph')}. Node features "
            f"were {say('features')} and {say('label_feature')} the label. Each "
            f"phishing account was matched by a negative drawn from the {negatives}; where those "
            f"ran short, {say('balance')}. Samples were split {say('split')}, stratified "
            f"by class, with {shares(facts)}, and each strategy was scored on "
            f"{say('heldout')}."
        )
