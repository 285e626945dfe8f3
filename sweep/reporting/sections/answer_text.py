"""The sweep's answer in words: the best method, how sure that is, its cost, and the references."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from cgl.evaluation.definitions import sign_of
from sweep.reporting import uncertainty, words
from sweep.reporting.outcomes import Outcome
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_MOST_NAMED = 3
_NO_TEST = "One seed gives no test, so that may be chance."


def answer_in_words(view: View, outcomes: list[Outcome]) -> str:
    """One paragraph."""
    if not outcomes:
        return "The sweep has reference rows alone, and they are not ranked."
    if not (decided := [each for each in outcomes if each.best]):
        return f"None is the best, since {why_none(view, outcomes[0])}."
    if len(outcomes) == 1:
        return " ".join(_of_one(view, decided[0]))
    return " ".join(_of_several(view, decided, len(outcomes)))


def why_none(view: View, outcome: Outcome) -> str:
    """Why a group has no best cell."""
    if len(outcome.group.by_test_set) > 1:
        return f"the {view.other} were tested on different samples"
    if not any(cell.values(view.main[0]) for cell in outcome.group.ranked):
        return "there is no result"
    return "each has a collapsed run or a leak"


def names(view: View, cells: list[CellResult]) -> str:
    """These cells in running text, or their number if they are many."""
    if len(cells) > _MOST_NAMED:
        return f"{len(cells)} {view.other}"
    return words.listed(_name(view, cell) for cell in cells)


def _name(view: View, cell: CellResult) -> str:
    entry = words.lone_label(view.compare, cell.labels[view.compare])
    return entry.text + f" ({entry.note})" * bool(entry.note and not entry.reference)


def _of_one(view: View, outcome: Outcome) -> Iterable[str]:
    metric, best = view.main[0], outcome.best[0]
    score = words.with_interval(uncertainty.estimate(best, metric), metric)
    if len(outcome.group.ranked) == 1:
        yield f"{_name(view, best)} has a mean {metric} of {score}."
    else:
        yield f"The best mean {metric} is that of {names(view, outcome.best)}: {score}."
    if outcome.near and view.seeds == 1:
        yield _NO_TEST
    elif outcome.near:
        yield f"Paired tests cannot tell {names(view, outcome.near)} from it."
    if outcome.behind:
        yield f"It is significantly better than {names(view, outcome.behind)}."
    yield f"{_name(view, best)} trains for {_time(_seconds(best))} s in a whole sequence."
    if (fastest := min([*outcome.best, *outcome.near], key=_seconds)) is not best:
        yield (
            f"The fastest that cannot be told from it is {_name(view, fastest)}, with "
            f"{_time(_seconds(fastest))} s."
        )
    if reference := outcome.reference:
        mean = words.percent(uncertainty.estimate(reference, metric).mean)
        relation = {
            "better": "which is significantly better",
            "worse": "which is significantly worse",
            "undecided": "and cannot be told from it",
        }[_standing(outcome, metric)]
        yield f"The best reference row, {_name(view, reference)}, has {mean}, {relation}."


def _of_several(view: View, decided: list[Outcome], groups: int) -> Iterable[str]:
    metric = view.main[0]
    if all(len(each.group.ranked) == 1 for each in decided):
        yield f"Each of the {groups} comparisons has one method alone."
    else:
        wins = Counter(_name(view, cell) for each in decided for cell in each.best).most_common()
        counts = [f"{name} in {count}" for name, count in wins[:_MOST_NAMED]]
        counts += [words.counted(len(wins) - _MOST_NAMED, "other")] * (len(wins) > _MOST_NAMED)
        yield f"Of {groups} comparisons, the best mean {metric} is that of {words.listed(counts)}."
        clear = sum(len(o.best) == 1 and bool(o.behind) and not o.near for o in decided)
        sure = f"The best is significantly better than all the others in {clear or 'none'} of them."
        yield _NO_TEST if view.seeds == 1 else sure
    times = sorted(_seconds(each.best[0]) for each in decided)
    span = " to ".join(dict.fromkeys(map(_time, (times[0], times[-1]))))
    yield f"The best trains for {span} s in a whole sequence."
    if standings := Counter(_standing(each, metric) for each in decided if each.reference):
        phrases = {
            "better": "is significantly better than it",
            "undecided": "cannot be told from it",
            "worse": "is significantly worse",
        }
        found = (f"{text} in {standings[key]}" for key, text in phrases.items() if standings[key])
        yield f"The best reference row {words.listed(found)}."


def _standing(outcome: Outcome, metric: str) -> str:
    """Of the best reference row against the best method."""
    assert outcome.reference is not None
    if not (test := outcome.tests[outcome.reference]).differs:
        return "undecided"
    return "better" if sign_of(metric) * test.difference.mean > 0 else "worse"


def _seconds(cell: CellResult) -> float:
    return fmean(cell.costs("train_seconds").values())


def _time(seconds: float) -> str:
    return f"{seconds:,.2f}" if seconds >= 0.005 else "less than 0.01"
