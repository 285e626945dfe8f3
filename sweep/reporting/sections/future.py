"""Stage by stage, where each stage is tested before it is trained on."""

from statistics import fmean

import numpy as np
import pandas as pd
from scipy.special import ndtri

from sweep.reporting import words
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.figures.future import IN_PERIODS, along, is_long, over_time, period_means
from sweep.reporting.layout import Filled, Line, listing, value
from sweep.reporting.sections.precision import precision_by_stage
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_TIMING_AXES = ("variant", "label_delay", "observe")


def next_stages(view: View) -> Section:
    """How the scores change with time, and how sure each stage's figure is."""
    cells = [cell for cell in view.cells if cell.by_stage(view.main[0])]
    if not cells:
        return Section("On the next stage")
    axes = [a for a in _TIMING_AXES if a != view.compare and len(view.levels.get(a, ())) > 1]
    figures = [*over_time(view), *(figure for axis in axes for figure in along(view, axis))]
    if view.main[0] == "NEXT":
        tables = [_by_stage(view, cells), *precision_by_stage(view, cells), _counts(view, cells)]
    else:
        tables = [_means_by_stage(view, cells, view.main[0])]
    sheet = pd.DataFrame(
        cell.labels | {"metric": metric, "stage": stage, "mean": fmean(values), "n": len(values)}
        for cell in cells
        for metric in view.stored.metrics
        for stage, values in cell.by_stage(metric).items()
    )
    return Section("On the next stage", [], tables, figures, sheets={"next-stages": sheet})


def recall_interval(recalls: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The 95% interval of a mean of recalls, each of which is a share of so many samples.

    Each recall has Wilson's interval, and they are combined as by Zou and Donner (2008).
    """
    z = ndtri(0.975)
    centre = (recalls + z**2 / (2 * counts)) / (1 + z**2 / counts)
    half = (
        z * np.sqrt(recalls * (1 - recalls) / counts + z**2 / (4 * counts**2)) / (1 + z**2 / counts)
    )
    below, above = (
        np.linalg.norm(recalls - (centre - half)),
        np.linalg.norm(centre + half - recalls),
    )
    return float(recalls.mean() - below / len(counts)), float(recalls.mean() + above / len(counts))


def _by_stage(view: View, cells: list[CellResult]) -> Table:
    lines: list[Line] = []
    for cell in cells:
        places = {}
        for stage, scores in cell.by_stage("NEXT").items():
            tallies = np.mean([each.ahead_by_class[stage] for each in cell.done.values()], axis=0)
            right, counts = tallies[:, tallies[1] > 0]
            if not cell.settings.benchmark.balanced:
                right, counts = right.sum(keepdims=True), counts.sum(keepdims=True)
            low, high = recall_interval(right / counts, counts)
            text = f"{words.percent(fmean(scores))} [{100 * low:.0f}, {100 * high:.0f}]"
            data = {"mean": 100 * fmean(scores), "low": 100 * low, "high": 100 * high}
            places[f"Stage tested / {stage}"] = Filled(Entry(text), data)
        lines.append((view.named(cell), places))
    return listing(
        lines,
        name="next-by-stage",
        title="The score on each tested stage, in percent",
        caption=f"{view.words.matrix(view)} Means over {words.counted(view.seeds, 'seed')}. The "
        f"95% intervals cover the chance in which {view.words.sample}s a stage has. All seeds test "
        "the same ones, so the ± of the other tables does not cover that.",
        details="The interval of one stage's score combines Wilson's intervals of the classes' "
        "recalls, as Zou and Donner (2008) do.",
    )


def _means_by_stage(view: View, cells: list[CellResult], metric: str) -> Table:
    lines: list[Line] = []
    in_periods = is_long(view)
    for cell in cells:
        means = {stage: fmean(values) for stage, values in cell.by_stage(metric).items()}
        named = {f"Stage tested / {stage}": mean for stage, mean in means.items()}
        if in_periods:
            periods = period_means([*means.values()])
            named = {f"Period / {n}": each for n, each in enumerate(periods, 1)}
        places = {name: value(words.percent(mean), 100 * mean) for name, mean in named.items()}
        lines.append((view.named(cell), places))
    return listing(
        lines,
        name="next-by-stage",
        title=f"{metric} {'in each period' if in_periods else 'on each tested stage'}, in percent",
        caption=f"Means over {words.counted(view.seeds, 'seed')}.{IN_PERIODS * in_periods}",
    )


def _counts(view: View, cells: list[CellResult]) -> Table:
    lines: dict[str, Line] = {}
    for cell in cells:
        dataset, measures = cell.settings.benchmark.dataset, next(iter(cell.done.values()))
        for label, name in enumerate(view.datasets[dataset].classes):
            counts = {stage: int(each[1, label]) for stage, each in measures.ahead_by_class.items()}
            places = {"Class": value(name, name)}
            places |= {f"Stage tested / {s}": value(f"{n:,}", n) for s, n in counts.items()}
            lines.setdefault(repr((dataset, name, counts)), (view.named(cell), places))
    return listing(
        list(lines.values()),
        name="tested-counts",
        title=f"The {view.words.sample}s that each stage tests",
        caption="Cells that test the same numbers share their lines.",
    )
