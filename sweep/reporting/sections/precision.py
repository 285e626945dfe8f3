"""How many of a detector's alarms would be right, where phishing has its real share."""

import math

import numpy as np
from scipy.special import betaincinv

from sweep.reporting import words
from sweep.reporting.document import Entry, Table
from sweep.reporting.inference import ALPHA
from sweep.reporting.layout import Filled, Line, listing
from sweep.reporting.sections.rare_classes import precision_at
from sweep.reporting.view import View
from sweep.storage.reader import CellResult


def precision_interval(
    flagged: np.ndarray, counts: np.ndarray, share: float
) -> tuple[float, float]:
    """The 95% interval of the precision, from the flagged and all samples of each class.

    It holds the precisions that Clopper and Pearson's intervals of the two rates allow. Each of
    those has half of the 5%, so together they cover at least 95% however few the samples are.
    """
    passed, tail = counts - flagged, ALPHA / 4
    least = np.where(flagged > 0, betaincinv(flagged, passed + 1, tail), 0)
    most = np.where(passed > 0, betaincinv(flagged + 1, passed, 1 - tail), 1)
    return precision_at(least[1], most[0], share), precision_at(most[1], least[0], share)


def precision_by_stage(view: View, cells: list[CellResult]) -> list[Table]:
    """One table, or none where the benchmark knows no real share."""
    lines: list[Line] = []
    for cell in cells:
        if not (share := cell.settings.benchmark.values.get("phishing_share")):
            continue
        places = {}
        for stage in cell.by_stage("NEXT"):
            tallies = [each.ahead_by_class[stage] for each in cell.done.values()]
            right, counts = np.mean(tallies, axis=0)
            flagged = np.array([counts[0] - right[0], right[1]])
            low, high = precision_interval(flagged, counts, share)
            text = f"[{math.floor(1e4 * low) / 100:.2f}, {math.ceil(1e4 * high) / 100:.2f}]"
            data = {"low": 100 * low, "high": 100 * high}
            places[f"Stage tested / {stage}"] = Filled(Entry(text), data)
        lines.append((view.named(cell), places))
    if not lines:
        return []
    table = listing(
        lines,
        name="precision-by-stage",
        title="The precision on each tested stage at the real share of phishing, in percent",
        caption="The 95% interval of the share of phishing among the accounts that the model calls "
        f"phishing, from the mean counts over {words.counted(view.seeds, 'seed')}. It covers the "
        "chance in which accounts a stage has, and is wide where a stage has few negatives.",
        details="The interval of a precision holds all values that Clopper and Pearson's 97.5% "
        "intervals of the recall and of the false-alarm rate allow.",
    )
    return [table]
