"""The first screen: the sweep's answer in one paragraph, one table and one figure."""

from dataclasses import replace

from sweep.reporting import captions, words
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.figures.answer import scores_with_intervals
from sweep.reporting.layout import Filled, Line, listing, over_seeds, paired_difference, value
from sweep.reporting.outcomes import Outcome, outcomes
from sweep.reporting.sections.answer_text import answer_in_words, name_of
from sweep.reporting.sections.cost import mean_costs
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_COSTS = "Seconds", "MB held"


def answer(view: View) -> Section:
    """The table has the best of each group, or all cells if there is one group or no best."""
    found = outcomes(view)
    has_several = len(found) > 1 and any(each.best for each in found)
    table = _by_group(view, found) if has_several else _by_cell(view, found)
    figures = scores_with_intervals(view, found)
    return Section("The answer", [answer_in_words(view, found)], [table], figures)


def _by_cell(view: View, found: list[Outcome]) -> Table:
    metric, lines = view.main[0], []
    bold = [cell for each in found if each.rivals for cell in (each.best, *each.tied)]
    for cell in view.cells:
        entry, data = over_seeds(view, cell, metric, interval=True)
        places = {captions.heading(metric): Filled(replace(entry, bold=cell in bold), data)}
        if found and found[0].tests:
            places |= _against_best(view, found[0], cell)
        lines.append((view.named(cell), places | mean_costs(cell, *_COSTS)))
    return _table(view, lines, f"{metric} and cost", captions.bold(view) if bold else "")


def _by_group(view: View, found: list[Outcome]) -> Table:
    metric = view.main[0]
    lines: list[Line] = []
    for outcome in found:
        places = {f"The best / {key}": each for key, each in _of_best(view, outcome).items()}
        if reference := outcome.reference:
            own = {"Name": _text(name_of(view, reference))}
            own |= _against_best(view, outcome, reference)
            places |= {f"The best reference row / {key}": each for key, each in own.items()}
        lines.append((outcome.group.labels, places))
    key = f"Better than: how many of the other ranked {view.other} are significantly worse."
    return _table(view, lines, f"The best {metric} of each comparison, and its cost", key)


def _of_best(view: View, outcome: Outcome) -> dict[str, Filled]:
    if not (best := outcome.best):
        return {"Name": Filled(Entry(words.NOTHING, note=outcome.why_none), {"": ""})}
    name, worse = name_of(view, best), outcome.rivals_that_are("worse")
    is_tested = outcome.rivals_that_are("untested") != outcome.rivals
    return {
        "Name": Filled(Entry(name, note="in a tie" if outcome.tied else ""), {"": name}),
        captions.heading(outcome.metric): over_seeds(view, best, outcome.metric, interval=True),
        "Better than": _text(f"{len(worse)} of {len(outcome.rivals)}" if is_tested else ""),
    } | mean_costs(best, *_COSTS)


def _against_best(view: View, outcome: Outcome, cell: CellResult) -> dict[str, Filled]:
    gap, verdict = _text(""), ""
    if outcome.best and cell in outcome.tests:
        gap = paired_difference(view, cell, outcome.best, outcome.metric)
        if outcome.standing(cell) != "untested" and cell not in outcome.left_out:
            verdict = outcome.tests[cell].verdict
    return {"Minus the best": gap, "Verdict": _text(verdict)}


def _text(text: str) -> Filled:
    return value(text, text)


def _table(view: View, lines: list[Line], title: str, legend: str) -> Table:
    is_tested = any(
        key.endswith("Verdict") and each.entry.text
        for _, places in lines
        for key, each in places.items()
    )
    sentences = [
        captions.over_seeds(view, "Mean in percent and 95% interval"),
        legend,
        "Verdicts have Holm's correction, and intervals do not." if is_tested else "",
        captions.covered(view),
        captions.other_name(view, view.main[0]),
        captions.collapses(view),
    ]
    return listing(lines, name="answer", title=title, caption=" ".join(filter(None, sentences)))
