"""Which fields mattered most in each search."""

import math
import warnings

from sweep.reporting import words
from sweep.reporting.document import Table
from sweep.reporting.layout import Line, listing, value
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_FEWEST = 4  # finished settings


def field_importances(view: View) -> list[Table]:
    """One table, if any cell searched several fields over enough settings."""
    lines: list[Line] = []
    for cell in view.cells:
        if shares := _shares(cell):
            places = {name: value(f"{100 * s:.0f}", 100 * s) for name, s in shares.items()}
            first = max(shares, key=shares.__getitem__)
            lines.append((view.named(cell), {"Most": value(first, first)} | places))
    if not lines:
        return []
    table = listing(
        lines,
        name="importance",
        title="How much each searched field mattered, in percent",
        caption="Shares of the variance in the validation score. With few settings they are rough.",
        details="The importance of a searched field is its main effect by functional ANOVA (Hutter "
        "et al., 2014), from Optuna, over the settings that ran to the end; a search needs "
        f"{words.counted(_FEWEST, 'such setting')} at least.",
    )
    return [table]


def _shares(cell: CellResult) -> dict[str, float]:
    scores = [(point, cell.validation(runs)) for point, runs in cell.first_runs]
    scores = [(point, score) for point, score in scores if not math.isnan(score)]
    if len(cell.plan.space) < 2 or len(scores) < _FEWEST or len({s for _, s in scores}) < 2:
        return {}
    import optuna  # slow to import

    from sweep.search.study import distributions

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, space = optuna.create_study(), distributions(cell.plan.space)
    study.add_trials(
        optuna.trial.create_trial(value=score, params=point, distributions=space)
        for point, score in scores
    )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=16, seed=0)
        shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: float(shares[name]) for name in space}
