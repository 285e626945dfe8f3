"""The page of grids, fields, metrics, GNNs and strategies.

The meaning of a field is its entry under `Fields:` in the docstring of its class. A strategy's
docstring says under `Checked against:` how it compares with its authors' code, in Markdown.
"""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from cgl import api, benchmarks, gnns, strategies
from cgl.api.network_settings import ModelSettings, TrainingSettings
from cgl.common.errors import InputError
from cgl.evaluation.definitions import DEFINITIONS, REDUCTIONS
from cgl.evaluation.detection import detection_metrics
from cgl.evaluation.scoring import CLASSIFICATION
from cgl.settings import Settings, parse_settings
from cgl.settings.parts import COMMON_FIELDS, Choices
from cgl.settings.registry import spec_of
from cgl.tasks.link.metrics import DESCRIPTIONS
from cgl.tasks.link.task import LinkTask
from scripts.reference.docstrings import details, entries, sections, table, topic, typed, values_of
from search_spaces import built_in
from sweep.config.grid import Grid
from sweep.config.grid_files import load_grid
from sweep.config.presentation import FigureSpec, TableSpec
from sweep.config.space import Range, in_words

_FIELDS = """Every field can stand under `[fixed]`, `[axes]` or `[search]` in a [grid](grids.md), or
be given with `--set`."""
_CHECKS = """With `engine = "auto"` on a CPU, a strategy gets the [engine](engines.md) in the
table. A dash means that it is refused on that benchmark.

For every continual-learning method, the tests show that each of its fields changes the result, and
that it does better than naive on data constructed for it. The last column says what else they hold
it to. Each strategy's own section says which public code it was checked against, with what result,
and what differs. [The findings](../results/README.md#do-we-reproduce-published-tables) list the
published figures that we have tried to reproduce."""
_NO_PEER = "No public code."
_AUTOGRAD = "Its loss terms and importances against autograd on stock PyG layers"
_TERMS = "Its loss terms against autograd on stock PyG layers"
_CGLB = "Its losses and weights against those that CGLB computed"
_BUDGET = "Its memory against the budget"
CHECKED_AGAINST = {
    "boosted_trees": "The means over neighbours against networkx",
    **dict.fromkeys(
        ("edgebank", "popularity", "common_neighbours"), "Every rank against plain Python"
    ),
    "frozen": "Its weights against naive's after the first stage",
    "window": "Its samples against those of the last stages",
    "cat": "Its class means come together under unseen encoders, and its nodes beat random ones",
    "ccc": "The GRU against its published formula, and the edges against scikit-learn",
    "continualgnn": "Its choice of nodes against the two-hop rule and the memory's size",
    "cumulative": "Nothing more: it trains as naive does, on other samples",
    "derpp": "Its loss against the formula, and its memory against a uniform sample",
    "derpp_stage_end": _TERMS,
    "ergnn": "Its samplers against SciPy's distances, and its weights against the formula",
    "ewc": _AUTOGRAD,
    "gem": "Its quadratic programme against SciPy's solver",
    "gem_all_classes": "Its quadratic programme against SciPy's solver",
    "gem_by_epoch": "Equals `gem` where an epoch is one step",
    "joint": _CGLB,
    "kar": "Its class weights against the formula",
    "lwf": _TERMS,
    "majority": "It predicts one class",
    "mas": _AUTOGRAD,
    "multi_task": "Its scores against those of `cumulative`",
    "naive": "Outputs, gradients and Adam's steps against a stock PyG loop",
    "nearest_mean": "Its predictions against scikit-learn's `NearestCentroid`",
    "no_graph": "Its probabilities against a forest that is fitted directly",
    "pignn": "Its old weights stay as they are once frozen, and no old unit reads a new one",
    "prototypes": "Its predictions against scikit-learn's `NearestCentroid`",
    "ridge": "Its outputs against scikit-learn's `Ridge` on all data so far",
    "recency": "Its order of pairs against plain Python",
    "decayed_popularity": "It prefers a new favourite to an old one with more events",
    "replay": _BUDGET,
    "retraining": "Its samples against all that are present",
    "tpp": "Its model against dense matrices, and GRACE's loss against a cross-entropy",
    "tpp_per_node": "A node's logits do not depend on the nodes that are scored with it",
    "ssm": "Its stored edges against the graph, and its loss against the formula",
    "ssm_per_sample": "Equals plain replay when it keeps no neighbours",
    "twp": _CGLB,
    "twp_formula": _AUTOGRAD,
}


def fields(
    infos: dict[str, Any], homes: list[type], usual: Settings, others: dict[str, Any]
) -> str:
    """A row for each field. Its meaning comes from the first of `homes` that gives one.

    `others` are the settings, by a phrase for each, under which a default can differ from `usual`.
    """
    meanings = {n: text for home in homes[::-1] for n, text in entries(home, "Fields").items()}
    rows = []
    for name, info in infos.items():
        default = typed(usual.flat[name])
        for where, other in others.items():
            if other and name != "benchmark" and other.flat[name] != usual.flat[name]:
                default += f"; {where} {typed(other.flat[name])}"
        meaning = meanings[name]
        if searched := spec_of(name, info).searched:
            meaning += f" It is searched {in_words(Range.parse(searched))}."
        rows.append([f"`{name}`", default, values_of(info), meaning])
    return table(["Field", "Default", "Values", "Meaning"], rows)


def allowed(**values: Any) -> Any:
    """These settings, or `None` if they are refused."""
    try:
        return parse_settings(values)
    except InputError:
        return None


def _engine(settings: Settings | None) -> str:
    if settings is None:
        return "–"
    return f"`{settings.settled().engine}`" if settings.network else "No GNN"


def _keys(kind: type[BaseModel]) -> str:
    """Those that a file may give, which its docstring lists."""
    rows = []
    for name, meaning in entries(kind, "Keys").items():
        info = kind.model_fields[name]
        default = typed(info.default) if isinstance(info.default, str | int) else ""
        rows.append([f"`{name}`", default, values_of(info), meaning])
    return table(["Key", "Default", "Values", "Meaning"], rows)


def _metrics() -> Iterator[str]:
    yield "[Metrics and statistics](metrics.md) explains the matrix R and the stages i, j and T."
    rows = [
        [f"`{name}`", each.title, each.formula, "Higher" if each.sign > 0 else "Lower"]
        for name, each in DEFINITIONS.items()
    ]
    yield table(["Metric", "Name", "Definition", "Better"], rows)
    yield (
        "A benchmark's own metrics each fill a matrix M like R. The plain name is the mean after "
        "the last stage, or on `links` the mean over the tested stages."
    )
    own = {
        "Those that classify": {each.name: each.description for each in CLASSIFICATION},
        "`phishing` under `future`": {m.name: m.description for m in detection_metrics(0, 0, 0)},
        "`links`": DESCRIPTIONS,
    }
    rows = [[f"`{n}`", where, text] for where, each in own.items() for n, text in each.items()]
    yield table(["Metric", "Benchmark", "On one stage"], rows)
    rows = [[f"`-{name}`", each.formula] for name, each in REDUCTIONS.items()]
    yield table(["With the ending", "It is"], rows)
    yield from topic("Whether a model has collapsed", "cgl.evaluation.collapse")
    yield from topic("ε-k convergence", "cgl.evaluation.convergence")


def blocks() -> Iterator[str]:
    """The paragraphs and tables of the page."""
    yield from ("# Grids, fields and methods", "## Built-in grids")
    grids = {name: load_grid(name, {}) for name in built_in()}
    rows = [
        [f"`{n}`", g.description, f"`{g.benchmark}`", str(len(g.cells)), str(g.seeds), f"{total:,}"]
        for n, g in grids.items()
        for total in [sum(map(g.trials, g.cells))]
    ]
    yield table(["Grid", "Content", "Benchmark", "Cells", "Seeds", "Trials, at most"], rows)

    yield from ("## Keys of a grid file", _keys(Grid))
    yield from topic("Bayesian optimisation", "sweep.search.guided")
    yield from topic("The race", "sweep.search.racing")
    yield from topic("The model of the scores", "sweep.search.score_model")
    yield from topic("The luck of a search", "sweep.search.luck")
    yield from topic("Pruning", "sweep.search.pruning")
    yield from ("## Keys of a table", _keys(TableSpec), "## Keys of the figures", _keys(FigureSpec))

    yield from ("## Where each strategy runs, and how it was checked", _CHECKS)
    rows = []
    for name in sorted(strategies.known()):
        found = (allowed(strategy=name, benchmark=each) for each in benchmarks.known())
        engines = [_engine(each) for each in found]
        rows.append([f"[`{name}`](#{name})", *engines, CHECKED_AGAINST.get(name, "")])
    yield table(["Strategy", *(f"`{each}`" for each in benchmarks.known()), "Tests"], rows)

    yield from ("## Fields of every trial", _FIELDS)
    homes: list[type] = [Choices, ModelSettings, TrainingSettings]
    elsewhere = {f"on `{name}`": parse_settings({"benchmark": name}) for name in benchmarks.known()}
    yield fields(COMMON_FIELDS, homes, parse_settings({}), elsewhere)
    benchmark: Any
    for name, benchmark in benchmarks.known().items():
        yield f"## Fields of the benchmark `{name}`"
        kind = benchmark.Fields
        yield fields(kind.model_fields, kind.__mro__, parse_settings({"benchmark": name}), {})

    yield from ("## Metrics", *_metrics(), "## GNNs", details(gnns.__name__))
    yield from (f"**`{name}`**: {sections(gnn)['']}" for name, gnn in gnns.known().items())
    yield from ("## Models of a pair", "On `links`, the field `gnn` can also name one of these.")
    for model in LinkTask.models:
        yield from (f"### `{model.name}`", sections(model)[""])
        own = getattr(model, "Fields", api.Fields)
        if infos := own.model_fields:
            on_links = parse_settings({"benchmark": "links", "gnn": model.name})
            yield fields(infos, own.mro(), on_links, {})
    yield from topic("The features of a pair", "cgl.graphs.pair_features")
    yield from ("## DyGLib's protocol", details("cgl.benchmarks.links.dyglib"))

    yield from (
        "## Strategies",
        "L is the weighted mean cross-entropy of a batch, and θ the weights.",
    )
    for name, strategy in sorted(strategies.known().items()):
        yield from (f"### `{name}`", sections(strategy)[""])
        if infos := getattr(strategy, "Fields", api.Fields).model_fields:
            on_nodes = allowed(strategy=name, benchmark="nodes")
            others = {
                "on nodes": on_nodes,
                "under `paper`": allowed(strategy=name, protocol="paper"),
            }
            first = allowed(strategy=name) or on_nodes or allowed(strategy=name, benchmark="links")
            homes = [*strategy.__mro__, *api.Memory.Fields.__mro__]
            yield fields(infos, homes, first, others)
        yield f"**Checked against:** {sections(strategy).get('Checked against', _NO_PEER)}"
