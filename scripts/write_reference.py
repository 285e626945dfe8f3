"""Write docs/reference.md from the code. A test fails while that page is out of date.

    python scripts/write_reference.py

The meaning of a field is its entry under `Fields:` in the docstring of its class. A strategy's
docstring says under `Checked against:` how it compares with its authors' code, in Markdown.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from cgl import api, benchmarks, strategies
from cgl.errors import InputError
from cgl.settings import ModelSettings, Settings, TrainingSettings, parse_settings
from cgl.settings.parts import COMMON_FIELDS, Choices
from search_spaces import built_in
from sweep.config.grid_files import load_grid

PAGE = Path(__file__).parents[1] / "docs/reference.md"
_HEAD = """# Reference

`python scripts/write_reference.py` writes this page from the code, so edit the docstrings and not
the page. Every field can stand under `[fixed]`, `[axes]` or `[search]` in a [grid](grids.md), or be
given with `--set`."""
_CHECKS = """With `engine = "auto"` on a CPU, a strategy gets the [engine](speed.md#engines) in the
table. A dash means that it is refused on that benchmark.

For every continual-learning method, the tests show that each of its fields changes the result, and
that it does better than naive on data constructed for it. The last column says what else they hold
it to. Each strategy's own section says which public code it was checked against, with what result,
and what differs. **No strategy has been checked against a published figure**, because we could not
get the papers' data."""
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
    "joint": _CGLB,
    "kar": "Its class weights against the formula",
    "lwf": _TERMS,
    "majority": "It predicts one class",
    "mas": _AUTOGRAD,
    "naive": "Outputs, gradients and Adam's steps against a stock PyG loop",
    "nearest_mean": "Its predictions against scikit-learn's `NearestCentroid`",
    "no_graph": "Its probabilities against a forest that is fitted directly",
    "pignn": "Its old weights stay as they are once frozen, and no old unit reads a new one",
    "prototypes": "Its predictions against scikit-learn's `NearestCentroid`",
    "ridge": "Its outputs against scikit-learn's `Ridge` on all data so far",
    "replay": _BUDGET,
    "retraining": "Its samples against all that are present",
    "tpp": "Its model against dense matrices, and GRACE's loss against a cross-entropy",
    "tpp_per_node": "A node's logits do not depend on the nodes that are scored with it",
    "ssm": "Its stored edges against the graph, and its loss against the formula",
    "ssm_per_sample": "Equals plain replay when it keeps no neighbours",
    "twp": _CGLB,
    "twp_formula": _AUTOGRAD,
}
_SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def table(head: list[str], rows: list[list[str]]) -> str:
    """In Markdown."""
    lines = [head, ["---"] * len(head), *([each.replace("|", r"\|") for each in r] for r in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def sections(kind: type) -> dict[str, str]:
    """The sections of a class's own docstring, by heading. The prose before them has none."""
    text = inspect.cleandoc(vars(kind).get("__doc__") or "")
    pieces = ["", *re.split(r"^(Fields|Checked against):", text, flags=re.MULTILINE)]
    found = zip(pieces[::2], pieces[1::2], strict=True)
    return {heading: textwrap.dedent(body).strip() for heading, body in found}


def meanings_in(kind: type) -> dict[str, str]:
    """The meaning of each field that a class's docstring lists."""
    listed = sections(kind).get("Fields", "")
    entries = re.findall(r"^(\w+): (.*(?:\n    .*)*)", listed, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def typed(value: Any) -> str:
    """As a grid file has it."""
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return f"`{text.lower() if isinstance(value, bool) else text}`" if text else ""


def fields(
    infos: dict[str, Any], homes: list[type], usual: Settings, others: dict[str, Any]
) -> str:
    """A row for each field. Its meaning comes from the first of `homes` that gives one.

    `others` are the settings, by a phrase for each, under which a default can differ from `usual`.
    """
    meanings = {n: text for home in homes[::-1] for n, text in meanings_in(home).items()}
    rows = []
    for name, info in infos.items():
        bounds = [
            f"{sign} {getattr(each, bound):g}"
            for each in info.metadata
            for bound, sign in _SIGNS.items()
            if hasattr(each, bound)
        ]
        default = typed(usual.flat[name])
        for where, other in others.items():
            if other and name != "benchmark" and other.flat[name] != usual.flat[name]:
                default += f"; {where} {typed(other.flat[name])}"
        values = ", ".join([*map(typed, get_args(info.annotation)), *bounds])
        rows.append([f"`{name}`", default, values, meanings[name]])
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


def blocks() -> Iterator[str]:
    """The paragraphs and tables of the page."""
    yield from (_HEAD, "## Built-in grids")
    grids = {name: load_grid(name, {}) for name in built_in()}
    rows = [
        [f"`{n}`", g.description, f"`{g.benchmark}`", str(len(g.cells)), str(g.seeds), f"{total:,}"]
        for n, g in grids.items()
        for total in [sum(map(g.trials, g.cells))]
    ]
    yield table(["Grid", "Content", "Benchmark", "Cells", "Seeds", "Trials, at most"], rows)

    yield from ("## Where each strategy runs, and how it was checked", _CHECKS)
    rows = []
    for name in sorted(strategies.known()):
        found = (allowed(strategy=name, benchmark=each) for each in benchmarks.known())
        engines = [_engine(each) for each in found]
        rows.append([f"[`{name}`](#{name})", *engines, CHECKED_AGAINST.get(name, "")])
    yield table(["Strategy", *(f"`{each}`" for each in benchmarks.known()), "Tests"], rows)

    yield "## Fields of every trial"
    homes: list[type] = [Choices, ModelSettings, TrainingSettings]
    on_classes = {"on `classes`": parse_settings({"benchmark": "classes"})}
    yield fields(COMMON_FIELDS, homes, parse_settings({}), on_classes)
    benchmark: Any
    for name, benchmark in benchmarks.known().items():
        yield f"## Fields of the benchmark `{name}`"
        kind = benchmark.Fields
        yield fields(kind.model_fields, kind.__mro__, parse_settings({"benchmark": name}), {})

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
            homes = [*strategy.__mro__, *api.Memory.Fields.__mro__]
            yield fields(infos, homes, allowed(strategy=name) or on_nodes, others)
        yield f"**Checked against:** {sections(strategy).get('Checked against', _NO_PEER)}"


def page() -> str:
    """The whole text."""
    return "\n\n".join(blocks()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
