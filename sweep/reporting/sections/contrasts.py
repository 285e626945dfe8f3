"""A paper's own method minus each other strategy, in our runs."""

from dataclasses import replace

from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import collapses_by_side, method_tests
from sweep.reporting.document import Entry, Table
from sweep.reporting.inference import differences, median
from sweep.reporting.layout import Filled, Line, listing, paired_difference, value
from sweep.reporting.published import Contrast
from sweep.reporting.view import View


def contrasts(view: View, contrast: Contrast) -> list[Table]:
    """The table, if the report compares strategies and has that one."""
    lines = _lines(view, contrast.strategy, contrast.metrics) if view.compare == "strategy" else []
    return [_table(view, contrast, lines)] if lines else []


def _lines(view: View, strategy: str, metrics: list[str]) -> list[Line]:
    lines: list[Line] = []
    for group in view.groups:
        own = next((cell for cell in group.ranked if cell.settings.strategy.name == strategy), None)
        if own is None:
            continue
        tests = {metric: method_tests(group, metric, view.options.margin) for metric in metrics}
        for other in (cell for cell in group.ranked if cell is not own):
            places = {}
            for metric in metrics:
                entry, data = paired_difference(view, own, other, metric)
                middle = median(differences(own.values(metric), other.values(metric)).values())
                if entry.marks and data["n"] > 1:
                    notes = entry.note, f"median {words.percent(middle, '+')}"
                    entry = replace(entry, note="; ".join(filter(None, notes)))
                test = tests[metric].get((own, other)) or tests[metric][other, own]
                heading = captions.heading(metric)
                places[f"{heading} / difference"] = Filled(entry, data | {"median": 100 * middle})
                places[f"{heading} / p"] = value(words.p_value(test.p_holm), test.p_holm)
            if any(Collapses.of(cell.runs).note for cell in view.cells):
                sides = collapses_by_side([(own, other)], metrics[0]).values()
                names = (words.lone_label("strategy", c.labels["strategy"]) for c in (own, other))
                named = zip(names, sides, strict=True)
                note = "; ".join(f"{name.text}: {each.note}" for name, each in named if each.note)
                places["Collapses"] = Filled(Entry("", note=note), {"": note or "none"})
            name = f"{_name(strategy)} − {_name(other.settings.strategy.name)}"
            lines.append((group.labels | {"Contrast": name}, places))
    return lines


def _table(view: View, contrast: Contrast, lines: list[Line]) -> Table:
    sentences = [
        "Differences are paired by seed, with their 95% intervals.",
        captions.covered(view),
        contrast.note,
        "p is from a paired t-test, with Holm's correction over all pairs of strategies with "
        f"{view.within}; the intervals have none.",
        captions.over_seeds(view, "Means"),
        captions.shared_runs(view),
        captions.collapses(view),
    ]
    return listing(
        lines,
        name=contrast.name,
        title=f"{_name(contrast.strategy)} minus each other strategy, in points",
        caption=" ".join(filter(None, sentences)),
        terminal=True,
    )


def _name(strategy: str) -> str:
    return words.label("strategy", strategy).text
