"""Says where a reference row that needs no training does better than the trained models."""

from statistics import fmean

from sweep.reporting import words
from sweep.reporting.comparing import reference_tests
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult


def beaten_by_references(view: View) -> list[str]:
    """A sentence for each group and main metric in which the best mean is a reference row's."""
    if not view.words.rivalled_by_references:
        return []
    metrics = [each for each in view.main if not each.endswith("BWT")]  # a rule forgets nothing
    found = (_sentence(view, group, metric) for group in view.groups for metric in metrics)
    return list(filter(None, found))


def _sentence(view: View, group: Group, metric: str) -> str:
    means = {cell: fmean(v.values()) for cell in group.cells if (v := cell.values(metric))}
    trained = [cell for cell in group.rivals if cell in means]
    if not (best := max(trained, key=means.__getitem__, default=None)):
        return ""
    alike = (cell for cell in means if cell.scale == best.scale and cell.is_tested_like(best))
    rule = max((cell for cell in alike if cell not in trained), key=means.__getitem__, default=best)
    if means[rule] <= means[best]:
        return ""

    def named(cell: CellResult) -> str:
        name = words.label(view.compare, cell.labels[view.compare]).text
        return f"{name} ({words.percent(means[cell])})"

    differs = reference_tests(group, metric, view.options.margin)[best, rule].differs
    place = words.listed(words.label(name, value).text for name, value in group.labels.items())
    return (
        f"{f'With {place}, a' if place else 'A'} row with no training has the highest mean "
        f"{metric}: {named(rule)}. The best trained row is {named(best)}, and the difference is "
        f"{'' if differs else 'not '}significant."
    )
