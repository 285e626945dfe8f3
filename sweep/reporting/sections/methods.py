"""A paragraph of methods, true of this sweep."""

from typing import Any

from sweep.reporting import words
from sweep.reporting.document import Section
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
_SAMPLERS = {
    "grid": "by grid search",
    "tpe": "with Optuna's TPE sampler",
    "random": "by random search",
}
_TRAINING = ("epochs", "lr", "batch_size", "width", "heads", "dropout")


def methods(view: View) -> Section:
    """Data, split, training, search space, budget, seeds and versions."""
    parts = (_data(view), _training(view), _search(view), _software(view))
    return Section("Methods", [" ".join(filter(None, parts))])


def _say(view: View, field: str) -> str:
    phrases = [_PHRASES.get(field, {}).get(each, words.typed(each)) for each in view.used(field)]
    return words.listed(phrases, "or") + " (by cell)" * (len(phrases) > 1)


def _data(view: View) -> str:
    manifest = view.stored.manifest
    counts = "{transactions:,} transactions among {accounts:,} accounts, {positives:,} of them"
    name = "a SYNTHETIC network" if manifest.synthetic else f"the network {manifest.data}"
    shares = {
        f"{100 * (1 - s.val_share - s.test_share):g}% for training, {100 * s.val_share:g}% for "
        f"validation and {100 * s.test_share:g}% for test": None
        for s in (cell.settings for cell in view.cells)
    }
    notes = dict.fromkeys(note for each in view.stored.manifests.values() for note in each.notes)
    unlabelled = any(note.startswith("No account is labelled normal") for note in notes)
    negatives = _PHRASES["negatives"]["any"] if unlabelled else _say(view, "negatives")
    return (
        f"We used {name} ({counts.format(**manifest.data_counts)} phishing; fingerprint "
        f"{manifest.data_fingerprint[:12]}) and cut {_say(view, 'component')} into "
        f"{_say(view, 'stages')} stages with {_say(view, 'partition')}. Transactions between "
        f"stages were {_say(view, 'edges')}. A sample is the {_say(view, 'hops')}-hop subgraph of "
        f"an account; training samples were cut from {_say(view, 'train_graph')}. Node features "
        f"were {_say(view, 'features')} and {_say(view, 'label_feature')} the label. Each "
        f"phishing account was matched by a negative drawn from the {negatives}; where those ran "
        f"short, {_say(view, 'balance')}. Samples were split {_say(view, 'split')}, stratified "
        f"by class, with {words.listed(shares, 'or')}, and each strategy was scored on "
        f"{_say(view, 'heldout')}."
    )


def _training(view: View) -> str:
    cells = [cell for cell in view.cells if not cell.settings.is_reference]
    if not cells:
        return ""
    strategies, gnns = (
        words.listed(words.label(axis, getattr(cell.settings, axis)).text for cell in cells)
        for axis in ("strategy", "gnn")
    )
    own = [name for cell in cells for name in cell.settings.strategy_fields]
    searched = {name for cell in cells for name in cell.plan.space}
    fixed = [
        f"{name} = {_say(view, name)}"
        for name in dict.fromkeys([*_TRAINING, *own])
        if name not in searched and view.used(name)
    ]
    return (
        f"We trained {gnns} under {strategies}, with cross-entropy and a new Adam optimiser at "
        "each stage" + (f", and {words.listed(fixed)}." if fixed else ".")
    )


def _search(view: View) -> str:
    cells = [cell for cell in view.cells if cell.grid.tries(cell.plan)]
    counts = words.listed(sorted(len(cell.runs) for cell in view.cells), "or")
    seeds = f"{counts} {'fresh ' * bool(cells)}seed{'s' * (view.seeds > 1)}"
    if not cells:
        return f"Nothing was searched. Results are over {seeds}."
    grid = cells[0].grid
    space = (f"{n} {words.space(each)}" for cell in cells for n, each in cell.plan.space.items())
    tries = words.listed(sorted(cell.grid.tries(cell.plan) for cell in cells), "or")
    return (
        f"For each cell we searched {words.listed(space)}, as far as they bear on it, "
        f"{_SAMPLERS[grid.sampler]}: a budget of {tries} settings, each on "
        f"{words.counted(grid.search_seeds, 'seed')}. The setting with the best final validation "
        f"{grid.objective} was then run on {seeds}, and the results are over these alone."
    )


def _software(view: View) -> str:
    manifests = view.stored.manifests.values()
    runs = view.stored.runs()
    statuses = [run.status for run in runs]
    holes = [f"{statuses.count(s):,} {s}" for s in ("failed", "missing") if s in statuses]
    engines = sorted(
        {f"{r.row['engine']} on {r.row['device']}" for r in runs if r.row and r.measures}
    )
    versions = (f"{name} {number}" for each in manifests for name, number in each.versions.items())
    machines = ("{system}, {cpu}, {cores} cores".format(**each.hardware) for each in manifests)
    return (
        f"In all, {words.counted(statuses.count('done'), 'trial')} finished"
        + (f" ({words.listed(holes)})" if holes else "")
        + (
            f", with the engine{'s' * (len(engines) > 1)} {words.listed(engines)}"
            if engines
            else ""
        )
        + f". The sweep was run from {words.listed(machines)}, with {words.listed(versions)}."
    )
