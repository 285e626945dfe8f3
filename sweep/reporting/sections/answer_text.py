"""The sweep's answer in words: the best method, how sure that is, its cost, and the references."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from sweep.reporting import captions, uncertainty, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.outcomes import Outcome, Standing
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_MOST_NAMED = 3
_OF_RIVALS: dict[Standing, str] = {
    "undecided": "Paired tests cannot tell {} from it.",
    "worse": "It is significantly better than {}.",
    "better": "On the seeds that both have finished, it is significantly worse than {}.",
    "untested": "There are too few seeds to test it against {}.",
}
_OF_A_REFERENCE: dict[Standing, str] = {
    "better": "is significantly better",
    "undecided": "does not differ significantly",
    "worse": "is significantly worse",
    "untested": "cannot be tested",
}


def answer_in_words(view: View, outcomes: list[Outcome]) -> str:
    """One paragraph."""
    if not outcomes:
        return "No row of this report is ranked, so none is the best."
    reasons = " or ".join(dict.fromkeys(each.why_none for each in outcomes if each.why_none))
    if not (decided := {each.best: each for each in outcomes if each.best}):
        return f"There is no best, since {reasons}."
    if len(outcomes) == 1:
        ((best, outcome),) = decided.items()
        sentences = [*_of_one(view, best, outcome)]
    else:
        sentences = [*_of_several(view, decided, outcomes)]
    if reasons:
        sentences.append(f"In {len(outcomes) - len(decided)} there is no best, since {reasons}.")
    if left_out := [cell for each in decided.values() for cell in each.left_out]:
        where = "" if len(outcomes) == 1 else " in some or all comparisons"
        sentences.append(
            f"A leak, a collapsed run or missing results kept {_names(view, left_out)} out of the "
            f"ranking{where}."
        )
    return " ".join(sentences)


def name_of(view: View, cell: CellResult) -> str:
    """The cell's name in running text, with what a reader must know of it."""
    entry = words.lone_label(view.compare, cell.labels[view.compare])
    notes = [each for each in entry.note.split(", ") if each and each != words.REFERENCE]
    if cell.leaks and not all(each.leaks for each in view.cells):
        notes.append(words.LEAK)
    return entry.text + f" ({', '.join(dict.fromkeys(notes))})" * bool(notes)


def _names(view: View, cells: list[CellResult]) -> str:
    names = dict.fromkeys(name_of(view, cell) for cell in cells)
    return words.listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} {view.other}"


def _of_one(view: View, best: CellResult, outcome: Outcome) -> Iterator[str]:
    metric, name = outcome.metric, name_of(view, best)
    score = words.with_interval(uncertainty.estimate(best, metric), metric)
    if shortfall := captions.shortfall(view, best, metric):
        score += f" ({shortfall})"
    if outcome.rivals:
        tie = f", in a tie with {_names(view, outcome.tied)}" if outcome.tied else ""
        ranked = f" of the ranked {view.other}" if outcome.left_out else ""
        yield f"{name} has the best mean {metric}{ranked}, {score}{tie}."
    else:
        yield f"{name} has a mean {metric} of {score}."
    for standing, sentence in _OF_RIVALS.items():
        if cells := outcome.rivals_that_are(standing):
            yield sentence.format(_names(view, cells))
    yield f"{name} trains for {_time(_seconds(best))} s in a whole sequence."
    if (fastest := min([best, *outcome.rivals_that_are("undecided")], key=_seconds)) is not best:
        yield (
            f"The fastest that cannot be told from it is {name_of(view, fastest)}, with "
            f"{_time(_seconds(fastest))} s."
        )
    if reference := outcome.reference:
        mean = words.percent(uncertainty.estimate(reference, metric).mean)
        yield (
            f"The best reference row, {name_of(view, reference)}, has "
            f"{mean}{Collapses.of(reference.runs).mark}, which "
            f"{_OF_A_REFERENCE[outcome.standing(reference)]}."
        )


def _of_several(
    view: View, decided: dict[CellResult, Outcome], outcomes: list[Outcome]
) -> Iterator[str]:
    metric = view.main[0]
    if contested := {best: each for best, each in decided.items() if each.rivals}:
        winners = [best for best, each in contested.items() if not each.tied]
        counts = [*_wins(view, winners)]
        if ties := len(contested) - len(winners):
            counts.append(f"there is a tie in {ties}")
        yield f"Of {len(outcomes)} comparisons by mean {metric}, {words.listed(counts)}."
        if all(each.rivals_that_are("untested") == each.rivals for each in contested.values()):
            yield "There are too few seeds for a test."
        else:
            clear = sum(each.rivals_that_are("worse") == each.rivals for each in contested.values())
            yield (
                f"The winner is significantly better than all other ranked {view.other} in "
                f"{clear or 'none'} of them."
            )
    else:
        yield f"No two {view.other} are ranked together."
    times = sorted(map(_seconds, decided))
    span = " to ".join(dict.fromkeys(map(_time, (times[0], times[-1]))))
    yield f"The best method trains for {span} s in a whole sequence."
    standings = Counter(
        each.standing(each.reference) for each in decided.values() if each.reference
    )
    if standings:
        found = (
            f"{phrase} in {words.counted(standings[standing], 'comparison')}"
            for standing, phrase in _OF_A_REFERENCE.items()
            if standings[standing]
        )
        yield f"Against that method, the best reference row {words.listed(found)}."


def _wins(view: View, winners: list[CellResult]) -> Iterator[str]:
    """A method is named once, also if its settings leak in only some of its wins."""
    ranking = Counter(cell.labels[view.compare] for cell in winners).most_common()
    for method, count in ranking[:_MOST_NAMED]:
        own = [cell for cell in winners if cell.labels[view.compare] == method]
        sound = [cell for cell in own if not cell.leaks]
        note = f" ({count - len(sound)} with a {words.LEAK})" if 0 < len(sound) < count else ""
        yield f"{name_of(view, (sound or own)[0])} wins {count}{note}"
    if rest := sum(count for _, count in ranking[_MOST_NAMED:]):
        yield f"others win {rest}"


def _seconds(cell: CellResult) -> float:
    return fmean(cell.costs("train_seconds").values())


def _time(seconds: float) -> str:
    return f"{seconds:,.2f}" if seconds >= 0.005 else "less than 0.01"
