"""Says where a reference row does better than the ranked methods."""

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
    ranked = [cell for cell in group.ranked if cell in means]
    if not (best := max(ranked, key=means.__getitem__, default=None)):
        return ""
    alike = (cell for cell in means if cell.scale == best.scale and cell.is_tested_like(best))
    references = (cell for cell in alike if cell.is_reference)
    reference = max(references, key=means.__getitem__, default=best)
    if means[reference] <= means[best]:
        return ""

    def named(cell: CellResult) -> str:
        name = words.label(view.compare, cell.labels[view.compare]).text
        return f"{name} ({words.percent(means[cell])})"

    differs = reference_tests(group, metric, view.options.margin)[best, reference].differs
    place = words.listed(words.label(name, value).text for name, value in group.labels.items())
    is_rule = "fixed_logits" in reference.settings.strategy.declared.hooks
    row, others = ("row with no training", "trained") if is_rule else ("reference row", "ranked")
    return (
        f"{f'With {place}, a' if place else 'A'} {row} has the highest mean {metric}: "
        f"{named(reference)}. The best {others} row is {named(best)}, and the difference is "
        f"{'' if differs else 'not '}significant."
    )
