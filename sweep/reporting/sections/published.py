"""The tables of `sweep/reporting/published/`, with the papers' figures beside ours."""

import itertools
from statistics import fmean

from sweep.config.grid import Values
from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.inference import Estimate, median
from sweep.reporting.layout import Filled, Line, listing, over_seeds, pivot, value
from sweep.reporting.published import PublishedPaper, PublishedTable, published_papers
from sweep.reporting.sections.contrasts import contrasts
from sweep.reporting.view import View
from sweep.storage.reader import CellResult, Run

#: A manifest records that data have no features in a note, and nowhere else.
_NO_FEATURES = "The data have no node features"


def published(view: View) -> list[Section]:
    """A section for each paper on the sweep's benchmark."""
    benchmark = view.cells[0].settings.benchmark.name
    papers = (each for each in published_papers().values() if each.benchmark == benchmark)
    return [_section(view, paper) for paper in papers]


def _section(view: View, paper: PublishedPaper) -> Section:
    title = f"Beside the {paper.name} paper"
    alone = not (paper.on_other_data or any(map(paper.dataset_like, view.datasets.values())))
    grids = {each.grid_name for each in view.stored.manifests.values()}
    if alone and paper.alone_in_grid not in grids:
        return Section(title)
    tables, paragraphs = [], []
    for table in paper.tables:
        cells = _cells(view, table)
        if not {cell.settings.strategy.name for cell in cells} & set(table.levels("strategy")):
            continue
        if alone:
            tables.append(_alone(view, paper, table))
        elif lacking := _lacking(table, cells):
            paragraphs.append(f"{table.label} needs {lacking}: this sweep has none.")
        elif "{metric}" in table.name:
            tables += [_beside(view, paper, table, [metric]) for metric in table.levels("metric")]
        else:
            tables.append(_beside(view, paper, table, table.levels("metric")))
    if tables:
        paragraphs.insert(0, f"The published figures are from “{paper.title}”.")
        tables += contrasts(view, paper.contrast) if paper.contrast else []
    return Section(title, paragraphs, tables)


def _cells(view: View, table: PublishedTable) -> list[CellResult]:
    """The cells that train a GNN, as the papers do, and follow the table's protocol."""
    return [
        cell
        for cell in view.cells
        if cell.settings.has_gnn and table.only.items() <= _fixed(cell).items()
    ]


def _fixed(cell: CellResult) -> Values:
    return {name: each for name, each in cell.settings.flat.items() if name not in cell.plan.space}


def _lacking(table: PublishedTable, cells: list[CellResult]) -> str:
    """The trials that the table needs, if the sweep does not have them."""
    fields = table.over or table.at
    on_a_grid = all(
        c.grid.sampler == "grid" and c.plan.space.keys() <= fields.keys() for c in cells
    )
    if table.over and not (on_a_grid and all(cell.grid.tries(cell.plan) for cell in cells)):
        return f"a grid search over {words.listed(fields)} alone"
    if table.at and not (on_a_grid and any(_runs_at(cell, table.at) for cell in cells)):
        return f"trials at {_point_in_words(table.at)}"
    return ""


def _beside(view: View, paper: PublishedPaper, table: PublishedTable, metrics: list[str]) -> Table:
    cells = _cells(view, table)

    def fill(cell: CellResult) -> dict[str, Filled]:
        places: dict[str, Filled] = {}
        for metric in metrics if cell in cells else []:
            start = f"{captions.heading(metric)} " if len(metrics) > 1 else ""
            ours = places[f"{start}ours"] = _ours(view, table, cell, metric)
            # A plug-in that has the name of a built-in strategy is another method.
            place = {} if cell.settings.strategy.declared.is_plugin else _fixed(cell)
            for heading, dataset in _columns(view, paper, cell).items():
                figure = table.figure(place | {"metric": metric, "dataset": dataset})
                places[start + heading] = _printed(table, figure)
                if table.runs and _own_data(view, paper, cell):
                    places[f"{start}verdict"] = _verdict(table, figure, ours.data)
        return places

    sentences = [
        _what_ours_are(view, table, cells),
        _rule(table) if table.runs and any(_own_data(view, paper, c) for c in cells) else "",
        table.note,
        captions.other_name(view, *metrics),
        *_data_caveats(view, paper),
        _departures(paper, cells),
        paper.note,
        Collapses.of(run for cell in cells for run in _runs(table, cell)).key,
    ]
    named = words.listed(map(captions.heading, metrics))
    return pivot(
        view,
        fill,
        name=table.name.format(metric=metrics[0].lower()),
        title=f"{named} beside {table.label} of the {paper.name} paper, in percent",
        caption=" ".join(" ".join(sentences).split()),
        details=table.details,
        terminal=table.terminal,
        lead=table.lead,
    )


def _alone(view: View, paper: PublishedPaper, table: PublishedTable) -> Table:
    lines: list[Line] = []
    for strategy in table.levels("strategy"):
        places = {}
        for dataset, metric in itertools.product(paper.datasets, table.levels("metric")):
            figure = table.figure({"strategy": strategy, "dataset": dataset, "metric": metric})
            places[f"{dataset} / {captions.heading(metric)}"] = _printed(table, figure)
        lines.append(({"strategy": strategy}, places))
    return listing(
        lines,
        name=table.name,
        title=f"{table.label} of the {paper.name} paper as published, in percent",
        caption="All of these figures are the paper's, from its own data. None of ours stands "
        "beside them, because the sweep has none of its data sets. "
        + " ".join(_data_caveats(view, paper)),
        terminal=table.terminal,
    )


def _own_data(view: View, paper: PublishedPaper, cell: CellResult) -> str | None:
    """The paper's name for the cell's data, if it has them."""
    return paper.dataset_like(view.datasets[cell.settings.benchmark.dataset])


def _columns(view: View, paper: PublishedPaper, cell: CellResult) -> dict[str, str]:
    """The paper's data sets whose figures stand beside a cell, by their headings."""
    if own := _own_data(view, paper, cell):
        return {"published": own}
    names = list(paper.datasets) if paper.on_other_data else []
    return {f"published on {name}" if len(names) > 1 else "published": name for name in names}


def _printed(table: PublishedTable, figure: list[float]) -> Filled:
    """A figure that the paper prints with more decimals than the others keeps them."""
    digits = table.decimals
    text = " ± ".join(f"{x:.{digits}f}" if round(x, digits) == x else str(x) for x in figure)
    return Filled(Entry(text or words.NOTHING), dict(zip(("mean", "std"), figure, strict=False)))


def _verdict(table: PublishedTable, figure: list[float], ours: Values) -> Filled:
    agrees = table.agrees(figure, ours["mean"], ours["std"], ours["n"])
    if agrees is None:
        return value(words.NOTHING, None)
    verdict = "agrees" if agrees else "differs"
    return value(verdict, verdict)


def _rule(table: PublishedTable) -> str:
    return (
        "A cell agrees if the two means are within twice their joint standard error, which "
        f"counts {table.runs} runs for each published figure."
    )


def _ours(view: View, table: PublishedTable, cell: CellResult, metric: str) -> Filled:
    if not (table.over or table.at):
        return over_seeds(view, cell, metric)
    runs = _runs(table, cell)
    if table.over:
        groups = [each for _, each in cell.first_runs]
        groups += [[]] * (cell.grid.tries(cell.plan) - len(groups))  # points not yet asked for
    else:
        groups = [[run] for run in runs]
    statuses = list(map(_status, groups))
    values = [
        fmean(run.measures.metrics[metric] for run in group if run.measures)
        for group, status in zip(groups, statuses, strict=True)
        if status == "done"
    ]
    note = _holes(statuses) if groups else "not run"
    estimate, collapses = Estimate.of(values), Collapses.of(runs)
    data: Values = {k: v for k, v in estimate.columns(100).items() if not k.startswith("ci")}
    data |= {"note": note, "median": 100 * median(values)} | collapses.columns()
    return Filled(collapses.marked(Entry(words.spread(estimate), note=note), values), data)


def _runs(table: PublishedTable, cell: CellResult) -> list[Run]:
    """The runs behind our figure."""
    if table.over:
        return [run for _, runs in cell.first_runs if _status(runs) == "done" for run in runs]
    return _runs_at(cell, table.at) if table.at else cell.runs


def _runs_at(cell: CellResult, wanted: Values) -> list[Run]:
    points = cell.first_runs if cell.grid.tries(cell.plan) else [({}, cell.runs)]
    flat = cell.settings.flat
    return next((runs for point, runs in points if wanted.items() <= (flat | point).items()), [])


def _status(runs: list[Run]) -> str:
    found = {run.status for run in runs} or {"missing"}
    return next(each for each in ("failed", "pruned", "missing", "done") if each in found)


def _holes(statuses: list[str]) -> str:
    counts = {status: statuses.count(status) for status in ("failed", "pruned", "missing")}
    causes = [f"{count} {status}" for status, count in counts.items() if count]
    done = statuses.count("done")
    return ", ".join([f"n = {done}"] * (0 < done < len(statuses)) + causes)


def _point_in_words(point: Values) -> str:
    return words.listed(f"{name} = {each}" for name, each in point.items())


def _what_ours_are(view: View, table: PublishedTable, cells: list[CellResult]) -> str:
    if table.over:
        count = words.listed((cell.grid.tries(cell.plan) for cell in cells), "or")
        seeds = words.counted(cells[0].grid.search_seeds, "search seed")
        theirs = set(itertools.product(*table.over.values()))
        same = all(
            {tuple((cell.settings.flat | point)[n] for n in table.over) for point, _ in cell.search}
            == theirs
            for cell in cells
        )
        return (
            f"Ours: test scores, as mean ± sample standard deviation over the n = {count} settings "
            f"of {words.listed(table.over)}, each on {seeds}; this ± is not over seeds."
        ) + ("" if same else f" These are not the paper's {len(theirs)} settings.")
    if table.at:
        runs = max(len(_runs_at(cell, table.at)) for cell in cells)
        spread = f"mean ± sample standard deviation over n = {runs} seeds"
        spread = "one run (n = 1), so there is no ±" if runs == 1 else spread
        return f"Ours: test scores at {_point_in_words(table.at)}, {spread}."
    return f"Ours: {captions.over_seeds(view)} {captions.shared_runs(view)}"


def _data_caveats(view: View, paper: PublishedPaper) -> list[str]:
    sentences = []
    for dataset, data in view.datasets.items():
        if (name := paper.dataset_like(data)) is None:
            ours = "The SYNTHETIC data are" if data.synthetic else f"The data set {data.name} is"
            sentences.append(f"{ours} not in the paper.")
        elif paper.datasets[name].counts:
            sentences.append(f"Our {data.name} has the counts of the paper's {name}.")
        else:
            sentences.append(
                f"Our {data.name} is matched with the paper's {name} by its name alone, so its "
                "nodes, steps and split may differ."
            )
            if view.was_noted(dataset, _NO_FEATURES):
                sentences.append(
                    "It has no node features, so degrees stand in for them, and our scores on it "
                    "are not comparable with scores from real features."
                )
    same = all(map(paper.dataset_like, view.datasets.values()))
    return sentences if same or not paper.on_other_data else [*sentences, paper.on_other_data]


def _departures(paper: PublishedPaper, cells: list[CellResult]) -> str:
    active = [cell.settings.active for cell in cells]
    names = [
        n for n, theirs in paper.design.items() if any(a.get(n, theirs) != theirs for a in active)
    ]
    return f"The settings differ from the paper's in {words.listed(names)}." if names else ""
