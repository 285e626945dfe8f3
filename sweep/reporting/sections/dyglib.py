"""The published figures of DyGLib's protocol, with ours below them."""

import tomllib
from functools import cache
from importlib import resources

from cgl.benchmarks.links.dyglib.metrics import KINDS
from cgl.benchmarks.links.dyglib.summary import NO_EDGE_FEATURES
from cgl.common.checked import Checked
from sweep.config.dyglib import follows_dyglib, learns_online
from sweep.reporting import captions, words
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.inference import Estimate
from sweep.reporting.layout import Filled, Line, listing
from sweep.reporting.published import PublishedData
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_EDGEBANK = "EdgeBank"


class Stream(PublishedData):
    """One data set of the paper."""

    memories: dict[str, str]  # by kind of negative, the `edgebank_memory` behind EdgeBank's figure
    had_edge_features: bool = False
    figures: dict[str, list[float]]  # by model


class Published(Checked):
    """The content of `dyglib.toml`."""

    title: str
    events_per_batch: int
    metrics: list[str]
    datasets: dict[str, Stream]


#: The paper's name for a data set, its figures, and our cells on it.
Matched = tuple[str, Stream, list[CellResult]]


@cache
def published_figures() -> Published:
    """As the TPNet paper prints them."""
    text = resources.files("sweep.reporting").joinpath("dyglib.toml").read_text("utf-8")
    return Published.model_validate(tomllib.loads(text))


def beside_dyglib(view: View) -> Section:
    """It is empty unless the sweep has one of the paper's data sets, in batches of its size."""
    paper, title = published_figures(), "Beside the published figures"
    cells = [
        cell
        for cell in view.cells
        if follows_dyglib(cell.settings)
        and cell.settings.active["events_per_batch"] == paper.events_per_batch
    ]
    matched: list[Matched] = []
    for dataset, data in view.datasets.items():
        own = [cell for cell in cells if cell.settings.benchmark.dataset == dataset]
        matched += [
            (n, each, own) for n, each in paper.datasets.items() if own and each.matches(data)
        ]
    tables = [_table(view, each, metric) for each in matched for metric in ("AP", "ROC-AUC")]
    source = f"The published figures are from “{paper.title}” (Lu et al., 2024)."
    return Section(title, [source], tables) if tables else Section(title)


def _table(view: View, matched: Matched, metric: str) -> Table:
    (name, stream, cells), metrics = matched, published_figures().metrics
    columns = {kind: prefix + metric for kind, (prefix, _) in KINDS.items()}

    def line(source: str, model: str, places: dict[str, Filled]) -> Line:
        headed = {f"Negatives / {kind}": each for kind, each in places.items()}
        return {"Model": model, "Source": source}, headed

    lines = []
    for model, figures in stream.figures.items():
        theirs = {kind: figures[metrics.index(each)] for kind, each in columns.items()}
        places = {kind: Filled(Entry(f"{v:.2f}"), {"mean": v}) for kind, v in theirs.items()}
        lines.append(line("published", model, places))
        if model == _EDGEBANK and (banks := _edgebanks(stream, cells)):
            places = {kind: _ours(view, cell, columns[kind]) for kind, cell in banks.items()}
            lines.append(line("ours, same memory", model, places))
    for cell in cells:
        places = {kind: _ours(view, cell, each) for kind, each in columns.items()}
        source = "ours, online" if learns_online(cell.settings) else "ours"
        lines.append(line(source, _name(view, cell), places))
    data = view.datasets[dataset := cells[0].settings.benchmark.dataset]
    memories = words.listed(f"{memory} ({kind})" for kind, memory in stream.memories.items())
    sentences = [
        f"Our {data.name} has the counts of the paper's {name}. Ours: {captions.over_seeds(view)}",
        f"The published EdgeBank has another memory in each column: {memories}.",
        "If the file has DyGLib's ids, our random negatives are its very draws. The others are "
        "drawn by its rules.",
        "No published model learned during validation or test.",
        f"The published models read {name}'s edge features, and ours had none."
        * (stream.had_edge_features and view.was_noted(dataset, NO_EDGE_FEATURES)),
    ]
    return listing(
        lines,
        name=f"dyglib-{name}-{metric}".lower(),
        title=f"{captions.heading(metric)} on {name} beside the published figures, in percent",
        caption=" ".join(filter(None, sentences)),
        lead=2 * (metric == "AP"),
    )


def _edgebanks(stream: Stream, cells: list[CellResult]) -> dict[str, CellResult]:
    """By kind of negative, our EdgeBank with the memory of the paper, if the sweep has it."""
    banks = {
        settings.active["edgebank_memory"]: cell
        for cell in cells
        if (settings := cell.settings).strategy.name == "edgebank"
        and not settings.plugins.keys() & {"strategy"}
        and settings.active["edgebank_directed"]
    }
    return {kind: banks[memory] for kind, memory in stream.memories.items() if memory in banks}


def _name(view: View, cell: CellResult) -> str:
    labels = {axis: each for axis, each in view.named(cell).items() if axis != "dataset"}
    if not cell.settings.has_gnn or ("variant" in labels and "gnn" not in cell.grid.axes):
        labels.pop("gnn", None)
    return words.place(labels or {"strategy": cell.settings.strategy.name})


def _ours(view: View, cell: CellResult, metric: str) -> Filled:
    """With the two decimals of the paper."""
    estimate = Estimate.of(cell.values(metric).values())
    text = words.percent(estimate.mean, digits=2)
    text += f" ± {words.percent(estimate.std, digits=2)}" * (estimate.n > 1)
    data = {name: each for name, each in estimate.columns(100).items() if not name.startswith("ci")}
    return Filled(Entry(text, note=captions.shortfall(view, cell, metric)), data)
