"""The leak audit: counted from the stored samples, not inferred from the settings."""

from functools import lru_cache
from statistics import fmean

import pandas as pd

from cgl.tasks.dataset import SPLITS
from sweep.config.grid import Values
from sweep.reporting import words
from sweep.reporting.document import Section
from sweep.reporting.layout import Line, listing, value
from sweep.reporting.view import View
from sweep.storage.parquet import part_path, read_part
from sweep.storage.reader import CellResult

_COLUMNS = {
    "test": "Test {}s / all",
    "test_trained_on": "Test {}s / trained on",
    "test_guided_search": "Test {}s / in search",
    "val": "Validation {}s / all",
    "val_trained_on": "Validation {}s / trained on",
}


def leak_audit(view: View) -> Section:
    """For each cell and seed, the held-out accounts that training or the search also saw."""
    homes = {row["dataset_key"]: view.stored.homes[t] for t, row in view.stored.rows.items()}

    @lru_cache(maxsize=64)
    def members(dataset: str) -> tuple[dict[str, set[str]], dict[str, str]]:
        """The samples of each split, and for each copy of a graph, the name of the first."""
        part = read_part(homes[dataset], "samples", dataset).to_pandas()
        names = part["copy_of"].fillna(part["sample"])
        firsts = part.dropna(subset="copy_of").set_index("sample")["copy_of"].to_dict()
        return {s: set(names[part["split"] == s].tolist()) for s in SPLITS}, firsts

    def sets_of(row: Values) -> dict[str, set[str]]:
        """Trials before format 4 did not store their own samples, and took them from this set."""
        (offered, firsts), home = members(row["dataset_key"]), view.stored.homes[row["trial"]]
        if not part_path(home, "trained", row["trial"]).exists():
            return offered
        trained = read_part(home, "trained", row["trial"], ["stage", "sample"]).to_pandas()
        if view.words.tests_future:  # there a sample may train once it has been scored
            samples = read_part(home, "samples", row["dataset_key"]).to_pandas()
            both = trained.merge(samples[samples["split"] != "train"], on="sample")
            trained = both[both["stage_x"] < both["stage_y"]]
        return offered | {"train": {firsts.get(name, name) for name in trained["sample"].tolist()}}

    audits: dict[CellResult, dict[int, Values]] = {}
    for cell in view.cells:
        searched = {run.row["dataset_key"] for run in cell.search_runs if run.row}
        guides = set().union(*(members(dataset)[0]["val"] for dataset in searched))
        if seeds := {r.seed: _audit(sets_of(r.row), guides) for r in cell.runs if r.row}:
            audits[cell] = seeds
    if not audits:
        return Section("Leak audit", ["No seed of the tables has run yet, so there is no audit."])
    sheet = pd.DataFrame(
        cell.labels
        | {"seed": seed}
        | counts
        | {"label_is_feature": cell.settings.benchmark.label_is_feature}
        for cell, seeds in audits.items()
        for seed, counts in seeds.items()
    )
    noun = view.words.sample
    when = "in an earlier stage" if view.words.tests_future else "in any stage"
    table = listing(
        _lines(view, audits),
        name="leaks",
        title="Leak audit",
        caption=_finding(sheet, noun, when) + _guided_search(view, audits) + _giveaway(view),
        details=f"The leak audit counts distinct {noun}s over all stages, as means over n seeds. "
        f"Trained on: a training sample {when} of the same run. In search: a validation "
        "sample of the search that chose the run's settings.",
        terminal=True,
    )
    return Section("Leak audit", tables=[table], sheets={"leaks": sheet})


def _audit(sets: dict[str, set[str]], guides: set[str]) -> Values:
    train, val, test = sets["train"], sets["val"], sets["test"]
    found = (test, test & train, test & guides, val, val & train)
    return dict(zip(_COLUMNS, map(len, found), strict=True))


def _finding(sheet: pd.DataFrame, noun: str, when: str) -> str:
    def runs(flags: pd.Series) -> str:
        return f"in {flags.sum():,} of {words.counted(len(flags), 'run')}"

    shared = sheet["test_trained_on"] + sheet["val_trained_on"] > 0
    labelled = sheet["label_is_feature"]
    return " ".join(
        [
            f"Held-out {noun}s were trained on {runs(shared)}."
            if shared.any()
            else f"No held-out {noun} was trained on {when}.",
            f"The label is a feature {runs(labelled)}: there the model is shown the answer."
            if labelled.any()
            else "The label is not a feature.",
        ]
    )


def _guided_search(view: View, audits: dict[CellResult, dict[int, Values]]) -> str:
    """A sentence if test samples guided a search, where no caption says so from the settings."""
    runs = [each for cell, seeds in audits.items() if not cell.leaks for each in seeds.values()]
    if not (guided := sum(each["test_guided_search"] for each in runs)):
        return ""
    tested = sum(each["test"] for each in runs)
    return (
        f" These results LEAK: over all runs, {guided:,} of the {tested:,} test "
        f"{view.words.sample}s guided the search. The benchmark must hold out the same validation "
        f"{view.words.sample}s for every seed."
    )


def _giveaway(view: View) -> str:
    """A sentence if each stage is tested on a graph of its own, which can give it away."""
    shares = {
        run.row["dataset_key"]: run.row["stages_given_away"]
        for cell in view.cells
        for run in cell.runs
        if run.row and run.row["stages_given_away"] is not None
    }
    if not shares:
        return ""
    return (
        " Without edges between stages, each stage has a test graph of its own, and its mean "
        f"smoothed features give the stage away in {100 * fmean(shares.values()):.0f}% of them."
    )


def _lines(view: View, audits: dict[CellResult, dict[int, Values]]) -> list[Line]:
    """One line for each cell. GNNs share their samples, and so a line, once all have run."""
    lines: list[Line] = []
    for cell, seeds in audits.items():
        places = {"n": value(str(len(seeds)), len(seeds))}
        for column, heading in _COLUMNS.items():
            mean = fmean(counts[column] for counts in seeds.values())
            places[heading.format(view.words.sample)] = value(
                "< 0.1" if 0 < mean < 0.1 else f"{mean:,.1f}", mean
            )
        labelled = cell.settings.benchmark.label_is_feature
        places["Label / as a feature"] = value("yes" if labelled else "no", labelled)
        if given_away := cell.costs("stages_given_away"):
            share = 100 * fmean(given_away.values())
            places["Test graphs / tell their stage"] = value(f"{share:.0f}%", share)
        lines.append((view.named(cell), places))
    short = [({k: v for k, v in labels.items() if k != "gnn"}, places) for labels, places in lines]
    distinct = {repr(line): line for line in short}
    agree = len(distinct) == len({repr(labels) for labels, _ in short})
    return list(distinct.values()) if agree else lines
