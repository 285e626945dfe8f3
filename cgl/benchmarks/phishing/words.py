"""The metrics and words of the phishing benchmark's report."""

from functools import partial
from typing import Any, ClassVar

from cgl.benchmarks.future import FutureWords
from cgl.benchmarks.phishing.fields import PROTOCOLS, PhishingFields
from cgl.benchmarks.transactions.fields import NETWORK_PHRASES
from cgl.benchmarks.words import Facts, ReportWords, name_of, shares, unit_of
from cgl.common.phrases import listed, typed
from cgl.evaluation.detection import detection_metrics

_POOLED = "after the last stage, on the test samples of all stages together"
_FEW_NEGATIVES = (
    "A stage has no real-AP or Precision if one of its negatives would stand for more than a tenth "
    "of its phishing accounts or of top_k, respectively, since those would come out far too high."
)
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
    labelled: tuple[str, ...] = ("edges", "strategy", "gnn")
    rare_class: int | None = 1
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

    def leaks(self, fields: PhishingFields) -> list[str]:
        found = ["the label is a feature"] if fields.label_feature else []
        if fields.split == "stage":
            found.append("a tested account can also serve for training or for the search")
        return found

    def networks(self, facts: Facts) -> str:
        """The data, with their sizes."""
        counts = "{transactions:,} transactions among {accounts:,} accounts, {positives:,} of them"
        return listed(
            f"{name_of(each, 'network')} ({counts.format(**each.counts)} phishing; {unit_of(each)}"
            f"fingerprint {each.fingerprint[:12]})"
            for each in facts.datasets.values()
        )

    def negatives(self, facts: Facts) -> str:
        """The accounts that negatives were really drawn from."""
        unlabelled = any(note.startswith("No account is labelled normal") for note in facts.notes)
        return _PHRASES["negatives"]["any"] if unlabelled else self.say(facts, "negatives")

    def methods(self, facts: Facts) -> str:
        say = partial(self.say, facts)
        names, negatives = self.networks(facts), self.negatives(facts)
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


class PhishingFutureWords(FutureWords, PhishingWords):
    """Under the protocol `future`."""

    labelled = ("strategy", "gnn")
    score = "mean recall of the two classes"
    other_names: ClassVar = {
        f"{name}-{reduction}": _FEW_NEGATIVES
        for name in ("real-AP", "Precision")
        for reduction in ("NEXT", "AUT")
    }

    @property
    def own_metrics(self) -> dict[str, str]:
        return {each.name: each.description for each in detection_metrics(0, 0, 0)}

    def protocol(self, facts: Facts) -> str:
        shares = [
            f"{100 * s:g}%" if s else "the samples' own" for s in facts.used("phishing_share")
        ]
        return f"future; precisions at a phishing share of {listed(shares, 'or')}"

    def _other_rules(self, facts: Facts) -> str:
        """For which metrics TESSERACT's second and third rule hold."""
        shares = facts.used("phishing_share")
        third = "holds for no metric, since the precisions keep the share that the samples have"
        if any(shares):
            third = "holds only for the precisions, whose negatives were reweighted"
            third += "" if all(shares) else " in the cells where phishing_share is not 0"
        return (
            "Both classes of a tested stage came from the same time, which is TESSERACT's second "
            f"rule. Its third, that phishing has its real share, {third}. NEXT and AUT weigh both "
            "classes equally, so this AUT is not TESSERACT's, which is of the F1 score. Neither "
            "they nor Recall say how many alarms would be false in use."
        )

    def methods(self, facts: Facts) -> str:
        say = partial(self.say, facts)
        return (
            f"We cut {self.networks(facts)} into {say('stages')} stages with {say('partition')}. "
            f"{self.timing(facts, 'days, or at their own dates if they had any')} A sample is the "
            f"{say('hops')}-hop subgraph of an account, with all features as they were when it was "
            f"judged (observe = {say('observe')}), and {say('features')}. Negatives were the "
            f"{self.negatives(facts)}, {say('most_negatives')} of a stage at most, and the loss "
            f"was weighted by class. The metrics had phishing_share = {say('phishing_share')}, "
            f"false_alarm_rate = {say('false_alarm_rate')} and top_k = {say('top_k')}. "
            f"{self._other_rules(facts)} If the data were collected around labelled accounts, a "
            "neighbour's features count its dealings with accounts that were labelled only later, "
            "which can flatter any use of the graph."
        )
