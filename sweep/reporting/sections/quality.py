"""The main tables: one for each metric, over the seeds."""

from sweep.measures import METRICS
from sweep.reporting import captions, words
from sweep.reporting.cautions import different_exams
from sweep.reporting.comparing import standings
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.figures.stages import by_stage, matrices
from sweep.reporting.inference import Estimate
from sweep.reporting.layout import Filled, pivot
from sweep.reporting.summary import summary
from sweep.reporting.view import View
from sweep.stored import CellResult

_MAIN = ("ACC", "BWT", "FM")


def main_results(view: View) -> Section:
    """ACC, BWT and FM, with their intervals."""
    tables = [_metric(view, metric) for metric in _MAIN]
    tables += [_intervals(view, metric) for metric in _MAIN]
    return Section("Main results", tables=tables, sheets={"summary": summary(view.stored)})


def further_metrics(view: View) -> Section:
    """The other metrics."""
    others = [metric for metric in METRICS if metric not in _MAIN]
    return Section("Further metrics", tables=[_metric(view, metric) for metric in others])


def course(view: View) -> Section:
    """How the scores came about, stage by stage."""
    return Section("Stage by stage", figures=[*by_stage(view), *matrices(view)])


def _metric(view: View, metric: str) -> Table:
    best, near = standings(view, metric)
    constant = {
        cell for cell in view.cells if any(m.one_class_predicted for m in cell.done.values())
    }

    def fill(cell: CellResult) -> dict[str, Filled]:
        estimate = Estimate.of(cell.values(metric).values())
        note = captions.shortfall(view, cell, metric)
        marks = "†" * (cell in near) + "‡" * (cell in constant)
        flags = {"best": best, "not told from best": near, "predicts one class": constant}
        remarks = [name for name, cells in flags.items() if cell in cells] + [note] * bool(note)
        entry = Entry(words.spread(estimate), cell in best, marks, note)
        return {"": Filled(entry, estimate.columns(100) | {"note": "; ".join(remarks)})}

    references = any(cell.settings.is_reference for cell in view.cells)
    sentences = [
        captions.definition(view, metric),
        captions.over_seeds(view),
        f"Bold: the best of the {view.other} with {view.within}." * bool(best),
        "†: cannot be told from the best (paired t-test, Holm's correction, p ≥ 0.05)."
        * bool(near),
        "‡: for at least one seed, the last model predicts one class for every test sample."
        * bool(constant),
        "The references use no GNN and are not ranked." * references,
        different_exams(view),
    ]
    return pivot(
        view,
        fill,
        name=metric.lower(),
        title=f"{METRICS[metric].title} ({captions.heading(metric)}), in percent",
        caption=" ".join(filter(None, sentences)),
        terminal=metric in _MAIN,
    )


def _intervals(view: View, metric: str) -> Table:
    def fill(cell: CellResult) -> dict[str, Filled]:
        estimate = Estimate.of(cell.values(metric).values())
        text = words.percent(estimate.mean) + f" {words.interval(estimate)}" * (estimate.n > 1)
        entry = Entry(text, note=captions.shortfall(view, cell, metric))
        return {"": Filled(entry, estimate.columns(100))}

    return pivot(
        view,
        fill,
        name=f"{metric.lower()}-intervals",
        title=f"{captions.heading(metric)} with confidence intervals, in percent",
        caption=f"{captions.definition(view, metric)} "
        + captions.over_seeds(view, "Mean and 95% Student's t interval"),
    )
