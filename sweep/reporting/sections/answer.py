"""The first screen: the sweep's answer in one paragraph, one table and one figure."""

from dataclasses import replace

from sweep.reporting import captions, words
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.figures.answer import scores_with_intervals
from sweep.reporting.layout import Filled, Line, listing, over_seeds, paired_difference, value
from sweep.reporting.outcomes import Outcome, outcomes
from sweep.reporting.sections.answer_text import answer_in_words, names, why_none
from sweep.reporting.sections.cost import mean_costs
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_COSTS = "Seconds", "MB held"


def answer(view: View) -> Section:
    """With one group, the table has each of its cells. With several, it has the best of each."""
    found = outcomes(view)
    table = _by_group(view, found) if len(found) > 1 else _by_cell(view, found)
    figures = scores_with_intervals(view, found)
    return Section("The answer", [answer_in_words(view, found)], [table], figures)


def _by_cell(view: View, found: list[Outcome]) -> Table:
    metric, lines = view.main[0], []
    outcome = next((each for each in found if each.tests), None)
    for cell in view.cells:
        score = over_seeds(view, cell, metric, interval=True)
        is_best = outcome is not None and cell in outcome.best and len(outcome.group.ranked) > 1
        places = {
            captions.heading(metric): score._replace(entry=replace(score.entry, bold=is_best))
        }
        if outcome:
            places |= _against_best(view, outcome, cell, "")
        lines.append((view.named(cell), places | mean_costs(cell, *_COSTS)))
    bold = any(each.entry.bold for _, places in lines for each in places.values())
    return _table(view, lines, f"{metric} and cost", captions.bold(view) if bold else "")


def _by_group(view: View, found: list[Outcome]) -> Table:
    metric = view.main[0]
    lines: list[Line] = []
    for outcome in found:
        if not outcome.best:
            reason = why_none(view, outcome)
            nothing = Filled(Entry(words.NOTHING, note=reason), {"": f"none, since {reason}"})
            lines.append((outcome.group.labels, {"The best / Name": nothing}))
            continue
        best = outcome.best[0]
        others = len(outcome.near) + len(outcome.behind)
        own = {
            "Name": _text(names(view, outcome.best)),
            captions.heading(metric): over_seeds(view, best, metric, interval=True),
            "Better than": _text(f"{len(outcome.behind)} of {others}"),
        } | mean_costs(best, *_COSTS)
        places = {f"The best / {heading}": each for heading, each in own.items()}
        if reference := outcome.reference:
            places["The best reference row / Name"] = _text(names(view, [reference]))
            places |= _against_best(view, outcome, reference, "The best reference row / ")
        lines.append((outcome.group.labels, places))
    key = f"Better than: how many of the other ranked {view.other} are significantly worse."
    return _table(view, lines, f"The best {metric} of each comparison, and its cost", key)


def _against_best(view: View, outcome: Outcome, cell: CellResult, above: str) -> dict[str, Filled]:
    """A cell that is not ranked, as one with a collapsed run is not, gets no verdict."""
    gap, verdict = _text(""), ""
    if test := outcome.tests.get(cell):
        gap = paired_difference(view, cell, outcome.best[0], view.main[0])
        is_judged = cell in (*outcome.best, *outcome.near, *outcome.behind) or cell.is_reference
        verdict = test.verdict if is_judged and not gap.entry.marks else ""
    return {f"{above}Minus the best": gap, f"{above}Verdict": _text(verdict)}


def _text(text: str) -> Filled:
    return value(text, text)


def _table(view: View, lines: list[Line], title: str, key: str) -> Table:
    is_tested = any(heading.endswith("Verdict") for _, places in lines for heading in places)
    sentences = [
        captions.over_seeds(view, "Mean in percent and 95% interval"),
        key,
        "Verdicts have Holm's correction, and intervals do not." if is_tested else "",
        captions.covered(view),
        captions.other_name(view, view.main[0]),
        captions.collapses(view),
    ]
    return listing(lines, name="answer", title=title, caption=" ".join(filter(None, sentences)))
