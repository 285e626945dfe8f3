"""A paragraph of methods, true of this sweep."""

from sweep.reporting import words
from sweep.reporting.document import Section
from sweep.reporting.view import View

_SAMPLERS = {
    "grid": "by grid search",
    "tpe": "with Optuna's TPE sampler",
    "random": "by random search",
}
_TRAINING = ("epochs", "lr", "batch_size", "width", "heads", "dropout")
#: What each field that is off by default does when it is on.
_OPTIONAL = {
    "standardise": "Each stage's features were standardised over the nodes so far",
    "clip_norm": "The gradient's norm was clipped",
    "weight_decay": "Adam used weight decay",
    "best_epoch": "Each stage kept the weights of its best epoch on validation data",
    "patience": "A stage stopped early when its validation score no longer improved",
}


def methods(view: View) -> Section:
    """Data, split, training, search space, budget, seeds and versions."""
    parts = (
        view.words.methods(view),
        _training(view),
        _optional(view),
        _search(view),
        _software(view),
    )
    return Section("Methods", [" ".join(filter(None, parts))])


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
        f"{name} = {view.words.say(view, name)}"
        for name in dict.fromkeys([*_TRAINING, *own, "train_nodes", "region_hops"])
        if name not in searched and view.used(name)
    ]
    if set(view.used("layers")) - {2} and "layers" not in searched:
        fixed.append(f"layers = {view.words.say(view, 'layers')}")
    return (
        f"We trained {gnns} under {strategies}, with cross-entropy and a new Adam optimiser at "
        "each stage" + (f", and {words.listed(fixed)}." if fixed else ".")
    )


def _optional(view: View) -> str:
    """A sentence for each optional field that any cell switches on or searches."""
    searched = {name for cell in view.cells for name in cell.plan.space}
    sentences = []
    for name, sentence in _OPTIONAL.items():
        if name in view.cells[0].settings.shadowed_fields:  # a plug-in's field of that name
            continue
        if name in searched:
            sentences.append(f"{sentence} where the search chose so ({name}).")
        elif any(view.used(name)):
            sentences.append(f"{sentence} ({name} = {view.words.say(view, name)}).")
    return " ".join(sentences)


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
