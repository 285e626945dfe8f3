"""A paragraph of methods, true of this sweep."""

from collections import defaultdict
from collections.abc import Sequence

from cgl.common.phrases import typed
from cgl.settings.memories import MEMORY_DEFAULTS
from cgl.settings.parts import Choices
from sweep.config.grid import MOST_SEARCH_SEEDS
from sweep.config.space import in_words
from sweep.reporting import captions, words
from sweep.reporting.collapses import UNRELIABLE, Collapses
from sweep.reporting.document import Section, Table
from sweep.reporting.inference import POWER
from sweep.reporting.view import View
from sweep.storage.jackknife import GROUPS

_OPTIMISERS = {"adam": "Adam", "adamw": "AdamW", "sgd": "SGD"}
_SAMPLERS = {
    "grid": "by grid search",
    "gp": "by Bayesian optimisation with a Gaussian process",
    "tpe": "with Optuna's TPE sampler",
    "random": "by random search",
}
_TRAINING = ("epochs", "lr", "batch_size", "width", "heads", "dropout")
_MEMORY_PER = {
    "class": "of each class",
    "stage": "of each stage",
    "class_and_stage": "of each class of each stage",
    "total": "in all",
}
#: What each field that is off by default does when it is on.
_OPTIONAL = {
    "headless": "The last convolution gave the logits, with no linear classifier after it",
    "standardise": "Each stage's features were standardised over the nodes so far",
    "auto_scale": "Any feature of an extreme size was standardised over the nodes so far",
    "clip_norm": "The gradient's norm was clipped",
    "weight_decay": "The optimiser used weight decay",
    "best_epoch": "Each stage kept the weights of its best epoch on validation data",
    "sample_above": "A stage whose graph had more edges than a limit trained on batches of sampled "
    "neighbourhoods, and was scored on the whole graph",
    "patience": "A stage stopped early when its validation score no longer improved",
}


_LUCK = (
    "Intervals and tests, but not ±, also cover the luck of the search. For that, the search "
    "is simulated again on draws from a Gaussian process over the cell's settings, and the "
    "variance of the simulated winners' mean scores is added to that of the cell's mean. The "
    "searches of two cells count as independent, and the squared half-widths of the intervals "
    "for the seeds and for the search are added."
)
_SAMPLES = (
    "Where all seeds test the same samples, intervals and tests also cover the chance in those, by "
    f"a jackknife over {GROUPS} groups of them. That needs the stored predictions to give the "
    "metric: the column sample_error of summary.csv is 0 where they do not."
)


def methods(view: View, tables: Sequence[Table] = ()) -> Section:
    """Data, training, search and versions; then the definitions behind the captions of `tables`."""
    parts = (
        view.words.methods(view),
        _training(view),
        _estimators(view),
        _memories(view),
        _optional(view),
        _search(view),
        _fixed_by_variants(view),
        _software(view),
    )
    details = dict.fromkeys(each.details.strip() for each in tables if each.details)
    paragraphs = " ".join(filter(None, parts)), _definitions(view), _statistics(view), *details
    return Section("Methods", list(paragraphs))


def _definitions(view: View) -> str:
    formulas = (f"{name} is {each.formula}." for name, each in view.stored.metrics.items())
    return " ".join(
        [view.words.matrix(view), *formulas, *dict.fromkeys(view.words.other_names.values())]
    )


def _statistics(view: View) -> str:
    sentences = [
        "± is the sample standard deviation, and an interval is Student's t at 95%, cut off at the "
        "values that are possible. Seeds cover sampling, split and initialisation on this data "
        f"alone. Bold marks the best of the {view.other} with {view.within}, and † those that "
        "cannot be told from it (paired t-test, Holm's correction, p ≥ 0.05). Differences are "
        "paired by seed. p (differ) is from a paired t-test, and p (equiv.) from two one-sided "
        "t-tests. Both have Holm's correction, and the intervals have none. Verdicts are at the 5% "
        "level. Where neither test decides, the seeds needed are those at which a true difference "
        f"of the margin is found with a power of {POWER:.0%}, at the spread seen and at Holm's "
        "strictest level; from few seeds that is a rough guide."
    ]
    if view.options.margin is None:
        sentences.append(
            "The margin is 2 points, or a tenth of the better score where that is below 20."
        )
    if any(len(cell.search) > 1 for cell in view.cells):
        sentences.append(_LUCK)
    if any(cell.without_groups for cell in view.cells):
        sentences.append(_SAMPLES)
    references = [cell for cell in view.cells if cell.is_reference]
    if any(cell.settings.has_gnn for cell in references):
        sentences.append("The references are not ranked.")
    elif references:
        sentences.append("The references use no GNN and are not ranked.")
    if any(Collapses.of(cell.runs).lasting for cell in view.cells):
        sentences.append(f"Cells with a collapsed run are not ranked. {UNRELIABLE}")
    return " ".join(sentences)


def _training(view: View) -> str:
    cells = [cell for cell in view.cells if cell.settings.has_gnn]
    if not cells:
        return ""
    strategies, gnns = (
        words.listed(words.label(axis, cell.settings.flat[axis]).text for cell in cells)
        for axis in ("strategy", "gnn")
    )
    parts = [cell.settings.strategy.declared for cell in cells]
    parts += [each for cell in cells for each in cell.settings.plugins.values()]
    own = [name for part in parts for name in part.fields if name not in MEMORY_DEFAULTS]
    searched = {name for cell in cells for name in cell.plan.space}
    fixed = [
        f"{name} = {view.words.say(view, name)}"
        for name in dict.fromkeys([*_TRAINING, *own, "train_nodes", "region_hops"])
        if name not in searched and view.used(name)
    ]
    if set(view.used("layers")) - {2} and "layers" not in searched:
        fixed.append(f"layers = {view.words.say(view, 'layers')}")
    return f"We trained {gnns} under {strategies}, with cross-entropy and {_optimisers(view)}" + (
        f", and {words.listed(fixed)}." if fixed else "."
    )


def _estimators(view: View) -> str:
    """A sentence on the ranked methods that have no GNN, with the fields that were not searched."""
    if not (names := captions.without_gnn(view)):
        return ""
    values = defaultdict(list)
    for cell in (each for each in view.methods if not each.settings.has_gnn):
        said = {*Choices.model_fields, *cell.settings.benchmark.values, *MEMORY_DEFAULTS}
        for name, value in cell.settings.active.items():
            if name not in said and name not in cell.plan.space:
                values[name].append(typed(value))
    fixed = [f"{name} = {words.listed(each, 'or')}" for name, each in values.items()]
    ending = f", with {words.listed(fixed)}." if fixed else "."
    return f"For {names}, each stage fitted a new estimator in place of a GNN{ending}"


def _optimisers(view: View) -> str:
    """What the trials really ran with. Where they differ, it says which strategies had which."""
    users: dict[str, list[str]] = defaultdict(list)
    for cell in (each for each in view.cells if each.settings.has_gnn):
        fields = cell.settings.active
        own = next((row["own_optimiser"] for row in cell.done_rows.values()), None)
        name = own or _OPTIMISERS.get(fields.get("optimiser", ""), "custom")
        phrase = f"a new {name} optimiser at each stage"
        if "keep_optimiser" not in fields:  # it trains a model of its own, or none
            phrase = "training of its own"
        elif fields["keep_optimiser"]:
            phrase = f"one {name} optimiser for all stages"
        if not own and fields.get("schedule") == "cosine":
            phrase += " (cosine schedule)"
        users[phrase].append(words.label("strategy", cell.settings.strategy.name).text)
    if len(users) < 2:
        return next(iter(users), "no optimiser")
    return words.listed((f"{p} (for {words.listed(names)})" for p, names in users.items()), "or")


def _memories(view: View) -> str:
    """The budget of each strategy that has one, and what it was counted over."""
    budgets: dict[tuple[str, str], list[int]] = defaultdict(list)
    for cell in view.cells:
        strategy = cell.settings.strategy
        if "memory_budget" in strategy.active:
            name = words.label("strategy", strategy.name).text
            per = _MEMORY_PER.get(strategy.active.get("memory_per", "class"), "")
            budgets[name, per].append(strategy.active["memory_budget"])
    users = defaultdict(list)
    for (name, per), numbers in budgets.items():
        users[f"{words.listed(sorted(numbers), 'or')} samples {per}"].append(name)
    rules = (f"{rule} ({words.listed(names)})" for rule, names in users.items())
    return f"The memory's budget was {words.listed(rules)}." if users else ""


def _fixed_by_variants(view: View) -> str:
    """A sentence for each searched field that a variant fixes."""
    grid = view.stored.manifest.grid
    return " ".join(
        f"The variant {variant} fixed {name} at {typed(value)}."
        for variant, fields in grid.variants.items()
        for name, value in fields.items()
        if name in grid.search
    )


def _optional(view: View) -> str:
    """A sentence for each optional field that any cell switches on or searches."""
    searched = {name for cell in view.cells for name in cell.plan.space}
    sentences = []
    for name, sentence in _OPTIONAL.items():
        if name in view.cells[0].settings.schema.taken_by_plugins:  # a plug-in's field of that name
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
    space = (f"{n} {in_words(each)}" for cell in cells for n, each in cell.plan.space.items())
    tries = words.listed(sorted(cell.grid.tries(cell.plan) for cell in cells), "or")
    pruning = (
        f" Successive halving stopped a setting after stage {grid.prune_after}, "
        f"{2 * grid.prune_after} and so on if its validation score was below the median of the "
        "earlier rounds' settings."
    )
    choice = f"The setting with the best final validation {grid.objective} was"
    if grid.races:
        choice = (
            f"The settings that could still have the best final validation {grid.objective} then "
            f"raced on further seeds, up to {MOST_SEARCH_SEEDS} each, while a Gaussian process "
            "over the settings estimated their means. The setting with the best estimate was"
        )
    wider = (f"{name} {in_words(each)}" for name, each in grid.narrow.items())
    first = ""
    if any(cell.narrow for cell in cells):
        first = f" A first search had {words.listed(wider)}, and was then widened."
    return (
        f"For each cell we searched {words.listed(space)}, as far as they bear on it, "
        f"{_SAMPLERS[grid.sampler]}: a budget of {tries} settings, each on "
        f"{words.counted(grid.search_seeds, 'seed')}. {choice} then run on {seeds}, and the "
        f"results are over these alone.{first}"
    ) + (pruning if grid.pruner != "none" else "")


def _software(view: View) -> str:
    manifests = view.stored.manifests.values()
    runs = view.stored.runs()
    statuses = [run.status for run in runs]
    holes = [f"{statuses.count(s):,} {s}" for s in ("failed", "pruned", "missing") if s in statuses]
    engines = sorted(
        {
            f"{r.row['engine'] or 'sklearn'} on {r.row['device']}"
            for r in runs
            if r.row and r.measures and (r.row["engine"] or r.row["samples_held"])  # not a rule
        }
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
