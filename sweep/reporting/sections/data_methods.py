"""The sentences of the methods paragraph that describe the data and the protocol."""

from typing import Any

from sweep.manifest import DataEntry
from sweep.reporting import captions, words
from sweep.reporting.view import View

_PHRASES: dict[str, dict[Any, str]] = {
    "component": {"all": "all of it", "largest": "its largest weakly connected component"},
    "partition": {
        "positives": "near-equal numbers of new phishing accounts",
        "time": "equal durations",
    },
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


def data(view: View) -> str:
    """What the data were, how they were cut, and how they were split."""
    return _streams(view) if view.on_nodes else _subgraphs(view)


def say(view: View, field: str) -> str:
    """The value of a field in words, or its values where cells differ."""
    phrases = [_PHRASES.get(field, {}).get(each, words.typed(each)) for each in view.used(field)]
    return words.listed(phrases, "or") + " (by cell)" * (len(phrases) > 1)


def _subgraphs(view: View) -> str:
    counts = "{transactions:,} transactions among {accounts:,} accounts, {positives:,} of them"
    names = words.listed(
        f"{_name(each, 'network')} ({counts.format(**each.counts)} phishing; {_unit(each)}"
        f"fingerprint {each.fingerprint[:12]})"
        for each in view.stored.datasets.values()
    )
    notes = dict.fromkeys(note for each in view.stored.manifests.values() for note in each.notes)
    unlabelled = any(note.startswith("No account is labelled normal") for note in notes)
    negatives = _PHRASES["negatives"]["any"] if unlabelled else say(view, "negatives")
    return (
        f"We used {names} and cut {say(view, 'component')} into "
        f"{say(view, 'stages')} stages with {say(view, 'partition')}. Transactions between "
        f"stages were {say(view, 'edges')}. A sample is the {say(view, 'hops')}-hop subgraph of "
        f"an account; training samples were cut from {say(view, 'train_graph')}. Node features "
        f"were {say(view, 'features')} and {say(view, 'label_feature')} the label. Each "
        f"phishing account was matched by a negative drawn from the {negatives}; where those ran "
        f"short, {say(view, 'balance')}. Samples were split {say(view, 'split')}, stratified "
        f"by class, with {_shares(view)}, and each strategy was scored on "
        f"{say(view, 'heldout')}."
    )


def _streams(view: View) -> str:
    datasets = view.stored.datasets

    def described(value: str, data: DataEntry) -> str:
        stages = (cell.settings.stages for cell in view.cells if cell.settings.dataset == value)
        split = "its own split" if data.own_split else "a random split"
        return (
            f"{_name(data, 'graph')} ({captions.size(data)}; {_unit(data)}"
            f"fingerprint {data.fingerprint[:12]}) in {words.listed(stages, 'or')} stages, "
            f"with {split} of the nodes"
        )

    drawn = f" A random split has, in expectation, {_shares(view)}."
    networks = (
        f" A network of transactions had {say(view, 'component')} cut into stages with "
        f"{say(view, 'partition')}; its node features were scaled by log(1 + x)."
    )
    return (
        f"We classified the nodes of {words.listed(described(*e) for e in datasets.items())}."
        + drawn * any(not each.own_split for each in datasets.values())
        + networks * any("transactions" in each.counts for each in datasets.values())
        + " A stage trained in one batch on the training nodes that its changes touched (only the "
        "new ones where train_nodes = new; also those within region_hops of them for region; all "
        "that were present for all, and for retraining), and on what the strategy "
        "replayed. It was then scored on all test nodes present, on the whole snapshot."
    )


def _name(data: DataEntry, kind: str) -> str:
    return f"a SYNTHETIC {kind}" if data.synthetic else f"the {kind} {data.name}"


def _unit(data: DataEntry) -> str:
    return f"amounts in {data.value_unit}; " if data.value_unit and not data.synthetic else ""


def _shares(view: View) -> str:
    shares = (
        f"{100 * (1 - s.val_share - s.test_share):g}% for training, {100 * s.val_share:g}% for "
        f"validation and {100 * s.test_share:g}% for test"
        for s in (cell.settings for cell in view.cells)
    )
    return words.listed(shares, "or")
