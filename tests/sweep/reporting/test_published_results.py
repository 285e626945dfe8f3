"""The files under results/, the README's table, and the script that publishes them."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from scripts.publish_results import main
from sweep.storage.manifest import Manifest
from sweep.storage.writer import Store
from tests.commands import content
from tests.small_streams import BASE, small_stream

ROOT = Path(__file__).parents[3]
RESULTS = ROOT / "results"
ROUNDING = 0.0501  # the tables show one decimal, and runs.csv has six digits
FIGURE = r"\d+\.\d+×?|\d+×"


def rows(path, start):
    lines = path.read_text(encoding="utf-8").splitlines()
    found = (line for line in lines if line.startswith(start))
    return [[place.strip() for place in line.split("|")[1:-1]] for line in found]


def text_of(path):
    return path.read_text(encoding="utf-8").replace("−", "-").replace("\\", "")


def test_the_readme_has_the_published_table_with_its_marks():
    published = [row[:6] for row in rows(RESULTS / "paper/acc.md", "| ")]
    assert len(published) == 13 and any("†" in place for row in published for place in row)
    assert rows(ROOT / "README.md", tuple(f"| {row[0]} | " for row in published)) == published


def test_the_papers_table_is_whole_and_has_the_means_of_its_runs():
    runs = pd.read_csv(RESULTS / "paper/runs.csv")
    assert len(runs) == 6 * 4 * 2 * 5 and set(runs["status"]) == {"done"}
    means = 100 * runs.groupby(["edges", "strategy", "gnn"], sort=False)["ACC"].mean()
    places = [place for row in rows(RESULTS / "paper/acc.md", "| ")[1:] for place in row[2:6]]
    shown = [float(re.search(r"[\d.]+", place)[0]) for place in places]
    assert shown == pytest.approx(means.tolist(), abs=ROUNDING)


@pytest.mark.parametrize("name", ["task-il", "class-il"])
def test_the_published_means_are_those_of_the_published_runs(name):
    groups = pd.read_csv(RESULTS / name / "runs.csv").groupby(["strategy", "edges"], sort=False)
    found = (100 * groups["ACC"].agg(["mean", "std"])).stack().unstack(0, sort=False).T
    places = [[p.strip("*†") for p in row[1:3]] for row in rows(RESULTS / name / "acc.md", "| ")]
    shown = [[float(each) for place in row for each in place.split(" ± ")] for row in places[1:]]
    assert np.array(shown) == pytest.approx(found.to_numpy(), abs=ROUNDING)


def test_every_contrast_is_scipys_paired_difference_of_the_published_runs():
    contrasts = pd.read_csv(RESULTS / "contrasts.csv")
    runs = {name: pd.read_csv(RESULTS / name / "runs.csv") for name in set(contrasts["sweep"])}
    for row in contrasts.itertuples():
        sides = (runs[row.sweep].query(each) for each in (row.first, row.second))
        one, other = (100 * each.groupby("seed")[row.metric].mean() for each in sides)
        expected = [(one - other).mean(), *ttest_rel(one, other).confidence_interval()]
        assert [row.mean, row.ci_low, row.ci_high] == pytest.approx(expected, abs=ROUNDING)


def test_every_difference_in_the_findings_is_a_published_one():
    def intervals(path):
        found = re.findall(r"([-+]?[\d.]+)\W*\[([-+]?[\d.]+), ([-+]?[\d.]+)\]", text_of(path))
        return {tuple(map(float, each)) for each in found}

    contrasts = pd.read_csv(RESULTS / "contrasts.csv")[["mean", "ci_low", "ci_high"]].to_numpy()
    published = {*map(tuple, contrasts), *intervals(RESULTS / "ccc-paper/ccc-differences.md")}
    published = published.union(*map(intervals, RESULTS.glob("*/pairs-*.md")))
    quoted = intervals(RESULTS / "README.md")
    assert len(quoted) > 20 and quoted <= published


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", RESULTS / "README.md"], ids=["top", "results"]
)
def test_every_figure_stands_in_a_file_that_its_section_links_to(page):
    """A figure is a number with a decimal point or a ×. Intervals have the test above."""
    checked = 0
    for section in re.split(r"(?m)^## ", text_of(page))[page.parent == ROOT :]:
        linked = [page.parent / each for each in re.findall(r"\]\(([^)#]+)", section)]
        files = (each for each in linked if each.suffix in (".md", ".csv", ".toml"))
        published = set(re.findall(FIGURE, " ".join(map(text_of, files))))
        quoted = set(re.findall(FIGURE, re.sub(r"[\d.]+\W? \[[-\d., ]+\]", "", section)))
        assert quoted <= published, section.splitlines()[0]
        checked += len(quoted)
    assert checked > 20


def test_the_collapses_under_the_paper_protocol_follow_from_the_scores():
    """Its test sets are balanced, so one class for all scores 50% on each."""
    runs, scores = (pd.read_csv(RESULTS / f"edges/{each}.csv") for each in ("runs", "scores"))
    last_sound = scores.query("accuracy != 0.5").groupby("trial")["trained"].max()
    since = runs["trial"].map(last_sound).fillna(0) + 1
    assert runs["collapse_stage"].equals(since.where(since <= 10))


def test_a_published_table_marks_the_runs_that_collapsed():
    counts = pd.read_csv(RESULTS / "ccc/runs.csv").groupby("strategy", sort=False)["collapsed"]
    places = [row[1] for row in rows(RESULTS / "ccc/pm-fm.md", "| ")[1:]]
    assert counts.sum().any()
    for place, count in zip(places, counts.sum(), strict=True):
        assert (f"‡ ({count} of 5 collapsed" in place) if count else ("‡" not in place)


@pytest.fixture
def published(tmp_path):
    ignored = shutil.ignore_patterns("runs", "ccc-paper")
    return shutil.copytree(RESULTS, tmp_path / "results", ignore=ignored)


@pytest.mark.slow
def test_one_folder_is_published_without_the_sweeps_of_the_others(store, published, tmp_path):
    axes = {"strategy": ["naive", "ccc"]}
    source = store(tmp_path / "sweep", BASE, small_stream(), "ccc-paper", axes=axes)
    manifest = Manifest.read(source)
    manifest.commands = [f"python -m sweep.run --out {source}"]
    Store(source).write_manifest(manifest)
    before = content(published)
    main(["ccc-paper", "--stored", str(source)], published)
    assert not any(str(tmp_path).encode() in each for each in content(published).values())
    assert before.items() <= content(published).items()  # the contrasts come out the same
    names = {path.name for path in (published / "ccc-paper").iterdir()}
    assert {"ccc-table1.md", "ccc-differences.tex", "runs.csv", "scores.csv"} <= names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper"], "paper needs --ethereum"),
        (["papre"], "papre is none of"),
        (["--stored", "."], "one folder"),
        (["paper", "--stored", "nowhere"], "not a sweep's results folder"),
    ],
)
def test_a_wrong_command_changes_nothing(published, capsys, arguments, message):
    before = content(published)
    with pytest.raises(SystemExit):
        main(arguments, published)
    assert message in capsys.readouterr().err
    assert content(published) == before
