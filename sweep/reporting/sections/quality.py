"""The main tables: one for each metric, over the seeds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sweep.reporting import captions, words
from sweep.reporting.cautions import different_test_sets
from sweep.reporting.comparing import standings
from sweep.reporting.document import Figure, Section, Table
from sweep.reporting.layout import Filled, listing, over_seeds, pivot
from sweep.reporting.sections.beaten import beaten_by_references
from sweep.reporting.sections.cost import mean_costs, memory_held
from sweep.reporting.summary import summary
from sweep.reporting.view import View
from sweep.storage.reader import CellResult


def main_results(view: View) -> Section:
    """The benchmark's main metrics. The table of each one alone is folded, but for the first."""
    tables = [_side_by_side(view), _metric(view, "Final")] if view.words.side_by_side else []
    tables += [_metric(view, metric) for metric in view.main]
    tables += [_intervals(view, metric) for metric in view.main]
    tables = [tables[0], _overview(view), *(replace(each, folded=True) for each in tables[1:])]
    sheets = {"summary": summary(view.stored)}
    return Section("Main results", beaten_by_references(view), tables, sheets=sheets)


def further_metrics(view: View) -> Section:
    """The other scores in one table, and their backward transfers in another."""
    others = [metric for metric in view.stored.metrics if metric not in (*view.main, "Final")]
    changes = [metric for metric in others if metric.endswith("BWT")]
    scores = [metric for metric in others if metric not in changes]
    tables = [
        _together(view, metrics, name=name, title=title)
        for metrics, name, title in (
            (scores, "further-metrics", "Further metrics, in percent"),
            (changes, "further-bwt", "Backward transfer of further metrics, in points"),
        )
        if metrics
    ]
    tables += [replace(_metric(view, metric), folded=True) for metric in others]
    return Section("Further metrics", tables=tables)


def stage_by_stage(draw: Callable[[View], list[Figure]], view: View) -> Section:
    """How the scores came about, stage by stage, in one kind of figure."""
    return Section("Stage by stage", figures=draw(view))


def _overview(view: View) -> Table:
    metrics = list(dict.fromkeys([*view.main, *({"FM"} & view.stored.metrics.keys())]))
    costs = "Seconds", "MB held"
    return _together(view, metrics, costs, name="overview", title="Quality in percent, and cost")


def _together(view: View, metrics: list[str], costs: Sequence[str] = (), **about: str) -> Table:
    """A row for each cell, and a column for each of these metrics and costs."""
    ranking = _Ranking(view, metrics)
    lines = [
        (view.named(cell), ranking.places(cell, metrics) | mean_costs(cell, *costs))
        for cell in view.cells
    ]
    return listing(lines, caption=f"{ranking.key} {captions.other_name(view, *metrics)}", **about)


def _metric(view: View, metric: str) -> Table:
    ranking = _Ranking(view, [metric])
    lead = metric == view.main[0] and not view.words.side_by_side
    return pivot(
        view,
        lambda cell: {"": ranking.place(cell, metric)},
        partial(memory_held, view) if lead else None,
        name=metric.lower(),
        title=f"{view.stored.metrics[metric].title} ({captions.heading(metric)}), in percent",
        caption=f"{ranking.key} {captions.other_name(view, metric)} {_held(view) * lead}",
        lead=lead,
        terminal=metric in (("Final",) if view.words.side_by_side else view.main),
    )


def _side_by_side(view: View) -> Table:
    """The CCC paper's layout. With two classes accuracy can hide the rare one, so F1 joins."""
    metrics = view.words.side_by_side
    binary = {name: each for name, each in view.stored.datasets.items() if len(each.classes) == 2}
    ranking, of_f1 = _Ranking(view, [*metrics, *["F1"] * bool(binary)]), ""
    if binary:
        classes = words.listed(f"{each.classes[1]} in {each.name}" for each in binary.values())
        of_f1 = f"F1 is that of the class {classes}, after the last stage."

    def fill(cell: CellResult) -> dict[str, Filled]:
        has_f1 = cell.settings.benchmark.dataset in binary
        return ranking.places(cell, [*metrics, "F1"] if has_f1 else metrics)

    return pivot(
        view,
        fill,
        partial(memory_held, view),
        name="-".join(metrics).lower(),
        title="Performance and forgetting, in percent",
        caption=f"{of_f1} {ranking.key} {_held(view)}",
        terminal=True,
        lead=1,
    )


def _held(view: View) -> str:
    """The sentence on the columns of `memory_held`, if a table has them."""
    sentence = "Held: the most that any stage kept of earlier ones, neighbours included."
    return sentence if memory_held(view, []) else ""


class _Ranking:
    """The entries of some metrics, with the best in bold and † on those near it."""

    def __init__(self, view: View, metrics: Sequence[str]) -> None:
        self._view = view
        self._standings = {metric: standings(view, metric) for metric in metrics}

    def places(self, cell: CellResult, metrics: Sequence[str]) -> dict[str, Filled]:
        return {captions.heading(metric): self.place(cell, metric) for metric in metrics}

    def place(self, cell: CellResult, metric: str) -> Filled:
        best, near = self._standings[metric]
        entry, data = over_seeds(self._view, cell, metric)
        flags = {
            "best": cell in best,
            "not told from best": cell in near,
            "predicts one class": any(each.one_class_predicted for each in cell.done.values()),
        }
        remarks = [name for name, applies in flags.items() if applies]
        if note := captions.shortfall(self._view, cell, metric):
            remarks.append(note)
        entry = replace(entry, bold=cell in best, marks="†" if cell in near else entry.marks)
        return Filled(entry, data | {"note": "; ".join(remarks)})

    @property
    def key(self) -> str:
        """The sentences of a caption that explain the entries."""
        view, found = self._view, self._standings.values()
        sentences = [
            captions.over_seeds(view),
            captions.bold(view) if any(best for best, _ in found) else "",
            captions.NEAR_BEST if any(near for _, near in found) else "",
            captions.collapses(view),
            captions.shared_runs(view),
            f"The {view.other} {captions.OTHER_TESTS}" if different_test_sets(view) else "",
        ]
        return " ".join(filter(None, sentences))


def _intervals(view: View, metric: str) -> Table:
    sentences = [
        captions.over_seeds(view, "Mean and 95% Student's t interval"),
        captions.covered(view),
        captions.other_name(view, metric),
        captions.collapses(view),
    ]
    return pivot(
        view,
        lambda cell: {"": over_seeds(view, cell, metric, interval=True)},
        name=f"{metric.lower()}-intervals",
        title=f"{captions.heading(metric)} with confidence intervals, in percent",
        caption=" ".join(filter(None, sentences)),
    )
