"""The CCC paper's Table I beside our results, and CCC against each other strategy."""

import re
import tomllib
from importlib import resources
from typing import Any

from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import paired_runs, rival_tests
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.inference import Estimate, differences, median
from sweep.reporting.layout import Filled, Line, listing, over_seeds, pivot, value
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_PAPER: dict[str, Any] = tomllib.loads(
    resources.files("sweep.reporting").joinpath("ccc_paper.toml").read_text(encoding="utf-8")
)
_METRICS = ("PM", "FM")
_STRATEGIES = list(_PAPER["table1"]["Arxiv"])
_TITLE = "Beside the CCC paper"
#: A manifest records that data have no features in a note, and nowhere else.
_NO_FEATURES = "The data have no node features"


def ccc_paper(view: View) -> Section:
    """For the grid ccc-paper, and for any sweep of the paper's strategies on one of its streams."""
    if "ccc" not in view.words.papers or not set(view.levels["strategy"]) & set(_STRATEGIES):
        return Section(_TITLE)
    shared = any(_name_in_paper(view, dataset) for dataset in view.stored.datasets)
    if not shared and all(each.grid_name != "ccc-paper" for each in view.stored.manifests.values()):
        return Section(_TITLE)
    tables = [_beside(view) if shared else _alone(view)]
    if view.compare == "strategy" and (lines := _ccc_minus_others(view)):
        tables.append(_differences(view, lines))
    source = f"The published figures are from Table I of “{_PAPER['title']}”."
    return Section(_TITLE, [source], tables)


def _name_in_paper(view: View, dataset: str) -> str | None:
    data = view.stored.datasets[dataset]
    if data.synthetic:
        return None
    plain = re.sub("[^a-z0-9]", "", data.name.lower())
    return next((name for name, folders in _PAPER["names"].items() if plain in folders), None)


def _published(name: str, strategy: str, metric: str) -> Filled:
    if strategy not in _PAPER["table1"][name]:
        return Filled(Entry(words.NOTHING), {})
    mean, std = _PAPER["table1"][name][strategy][metric]
    return Filled(Entry(f"{mean:.2f} ± {std:.2f}"), {"mean": mean, "std": std})


def _has_no_features(view: View, dataset: str) -> bool:
    for manifest in view.stored.manifests.values():
        if dataset in manifest.datasets:
            prefix = f"{dataset}: " if len(manifest.datasets) > 1 else ""
            return any(note.startswith(prefix + _NO_FEATURES) for note in manifest.notes)
    return False


def _data_caveats(view: View) -> str:
    sentences = []
    for dataset, data in view.stored.datasets.items():
        name = _name_in_paper(view, dataset)
        if data.synthetic:
            sentences.append("The SYNTHETIC data are not in the paper.")
        elif name is None:
            sentences.append(f"The data set {data.name} is not in the paper.")
        else:
            sentences.append(
                f"Our {data.name} is matched with the paper's {name} by its name alone, so its "
                "nodes, steps and split may differ."
            )
            if _has_no_features(view, dataset):
                sentences.append(
                    "It has no node features, so degrees stand in for them, and our scores on it "
                    "are not comparable with scores from real features."
                )
    return " ".join(sentences)


def _beside(view: View) -> Table:
    def fill(cell: CellResult) -> dict[str, Filled]:
        name = _name_in_paper(view, cell.settings.benchmark.dataset)
        places = {}
        for metric in _METRICS:
            heading = captions.heading(metric)
            places[f"{heading} ours"] = over_seeds(view, cell, metric)
            if name:
                places[f"{heading} published"] = _published(
                    name, cell.settings.strategy.name, metric
                )
        return places

    sentences = [
        f"Ours: {captions.over_seeds(view)}",
        captions.shared_runs(view),
        captions.collapses(view),
        _data_caveats(view),
        "This is no replication.",
    ]
    return pivot(
        view,
        fill,
        name="ccc-table1",
        title="PM and FM beside Table I of the CCC paper, in percent",
        details="The CCC paper does not say which nodes a step trains on (train_nodes), so its one "
        "figure stands beside each of our readings. It gives no model size either, and the "
        "averaging of FM over the steps is ours.",
        lead=2,
        caption=" ".join(filter(None, sentences)),
        terminal=True,
    )


def _alone(view: View) -> Table:
    lines: list[Line] = [
        (
            {"strategy": strategy},
            {
                f"{name} / {captions.heading(metric)}": _published(name, strategy, metric)
                for name in _PAPER["table1"]
                for metric in _METRICS
            },
        )
        for strategy in _STRATEGIES
    ]
    return listing(
        lines,
        name="ccc-table1",
        title="Table I of the CCC paper as published, in percent",
        caption="All of these figures are the paper's, from its own data. None of ours stands "
        f"beside them, because the sweep has none of its data sets. {_data_caveats(view)}",
        terminal=True,
    )


def _ccc_minus_others(view: View) -> list[Line]:
    lines: list[Line] = []
    for group in view.groups:
        ccc = next((cell for cell in group.rivals if cell.settings.strategy.name == "ccc"), None)
        if ccc is None:
            continue
        tests = {metric: rival_tests(group, metric, view.options.margin) for metric in _METRICS}
        for other in (cell for cell in group.rivals if cell is not ccc):
            places = {}
            for metric in _METRICS:
                gaps = differences(ccc.values(metric), other.values(metric))
                gap = Estimate.of(gaps.values())
                test = tests[metric].get((ccc, other)) or tests[metric][other, ccc]
                text = words.with_interval(gap, metric, difference=True)
                note = f"n = {gap.n}" if gap.n < view.seeds else ""
                collapses = Collapses.of(paired_runs(ccc, other, metric))
                if collapses.lasting and gap.n > 1:
                    middle = f"median {words.percent(median(gaps.values()), '+')}"
                    note = f"{note}; {middle}" if note else middle
                entry = Entry(text, marks=collapses.mark, note=note)
                data = gap.columns(100) | {"median": 100 * median(gaps.values())}
                heading = captions.heading(metric)
                places[f"{heading} / difference"] = Filled(entry, data)
                places[f"{heading} / p"] = value(words.p_value(test.p_holm), test.p_holm)
            if any(Collapses.of(cell.runs).note for cell in view.cells):
                note = captions.collapses_of_pair(view, ccc, other, "PM")
                places["Collapses"] = Filled(Entry("", note=note), {"": note or "none"})
            name = words.label("strategy", other.settings.strategy.name).text
            lines.append((group.labels | {"Contrast": f"CCC − {name}"}, places))
    return lines


def _differences(view: View, lines: list[Line]) -> Table:
    sentences = [
        "Differences are paired by seed, with their 95% intervals. CCC forgets less where the "
        "difference in FM is negative. p is from a paired t-test, with Holm's correction over all "
        f"pairs of strategies with {view.within}; the intervals have none.",
        captions.over_seeds(view, "Means"),
        captions.shared_runs(view),
        captions.collapses(view),
    ]
    return listing(
        lines,
        name="ccc-differences",
        title="CCC minus each other strategy, in points",
        caption=" ".join(filter(None, sentences)),
        terminal=True,
    )
