"""The files under results/, the README's table, and the script that publishes them."""

import re
import shutil
from pathlib import Path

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


def rows(path, start):
    lines = path.read_text(encoding="utf-8").splitlines()
    found = (line for line in lines if line.startswith(start))
    return [[place.strip() for place in line.split("|")[1:-1]] for line in found]


def assert_quotes(place, runs, metric, first, second):
    """A place of the findings holds SciPy's paired difference, and ‡ if a run collapsed."""
    runs = runs[runs["strategy"].isin([first, second])]
    scores = 100 * runs.pivot_table(metric, index="seed", columns="strategy")
    interval = ttest_rel(scores[first], scores[second]).confidence_interval()
    quoted = [float(each) for each in re.findall(r"-?[\d.]+", place.replace("−", "-"))]
    expected = [(scores[first] - scores[second]).mean(), *interval]
    assert quoted[:3] == pytest.approx(expected, abs=ROUNDING)
    assert ("‡" in place) == runs["collapsed"].any()


def test_the_readme_has_the_published_table_with_its_marks():
    published = [row[1:] for row in rows(RESULTS / "strict/acc.md", "| keep")]
    assert len(published) == 10 and any("†" in place for row in published for place in row)
    assert rows(ROOT / "README.md", tuple(f"| {row[0]} | " for row in published)) == published


@pytest.mark.parametrize("name", ["strict", "kar-published"])
def test_the_published_means_are_those_of_the_published_runs(name):
    runs = pd.read_csv(RESULTS / name / "runs.csv").query("edges == 'keep'")
    found = runs.groupby(["strategy", "gnn"], sort=False)["ACC"].agg(["mean", "std"]) * 100
    places = [p.strip("*†") for row in rows(RESULTS / name / "acc.md", "| keep") for p in row[2:]]
    shown = [float(each) for place in places for each in place.split(" ± ")]
    assert shown == pytest.approx(found.to_numpy().ravel(), abs=ROUNDING)


@pytest.mark.parametrize("other", ["Retraining", "Naive", "EWC", "LwF", "TWP"])
def test_the_differences_from_kar_follow_from_the_runs(other):
    found = rows(RESULTS / "README.md", f"| {other} |")[0][1:]
    for place, name in zip(found, ["kar-published", "strict"], strict=True):
        runs = pd.read_csv(RESULTS / name / "runs.csv").query("edges == 'keep'")
        assert_quotes(place, runs, "ACC", "kar", other.lower())


def test_the_findings_have_the_published_memory_table_with_its_marks():
    for budget in (1, 2, 5, 20, 100):
        published = rows(RESULTS / "memory/acc.md", f"| {budget} ")[:6]
        header, found = rows(RESULTS / "README.md", ("| Nodes of each class", f"| {budget} |"))
        assert list(zip(header, found, strict=True))[1:] == [tuple(row[1:]) for row in published]


def test_every_difference_in_the_findings_is_a_published_one():
    def intervals(path):
        text = path.read_text(encoding="utf-8").replace("−", "-").replace("\\", "")
        found = re.findall(r"([-+]?[\d.]+)\W{0,3} \[([-+]?[\d.]+), ([-+]?[\d.]+)\]", text)
        return {tuple(map(float, each)) for each in found}

    contrasts = pd.read_csv(RESULTS / "contrasts.csv")[["mean", "ci_low", "ci_high"]].to_numpy()
    published = {*map(tuple, contrasts), *intervals(RESULTS / "ccc-paper/ccc-differences.md")}
    quoted = intervals(RESULTS / "README.md")
    assert len(quoted) > 40 and quoted <= published


@pytest.mark.parametrize(
    ("label", "strategy", "stream"),
    [
        ("EWC", "ewc", "ccc-cora"),
        ("LwF", "lwf", "ccc-cora"),
        ("TWP", "twp", "ccc-cora"),
        ("Plain replay", "replay", "stream-replay"),
        ("DER++", "derpp", "stream-replay"),
    ],
)
def test_the_gains_on_three_benchmarks_follow_from_the_runs(label, strategy, stream):
    found = rows(RESULTS / "README.md", f"| {label} |")[-1][1:]
    columns = [("strict", "ACC"), (stream, "PM"), ("class-il", "ACC")]
    for place, (name, metric) in zip(found, columns, strict=True):
        runs = pd.read_csv(RESULTS / name / "runs.csv")
        runs = runs if name == stream else runs.query("edges == 'keep'")
        assert_quotes(place, runs, metric, strategy, "naive")


@pytest.mark.parametrize(
    ("label", "reading"),
    [("New", "new"), ("Touched", "touched"), ("Two hops", "region"), ("All nodes", "all")],
)
def test_the_differences_from_ccc_follow_from_the_runs(label, reading):
    runs = pd.read_csv(RESULTS / "ccc-paper/runs.csv").query(f"train_nodes == '{reading}'")
    found = rows(RESULTS / "README.md", f"| {label} ")
    assert [row[1] for row in found] == ["Naive", "TWP"]
    for _, other, *places in found:
        for place, dataset in zip(places, ["cora", "dblp", "arxiv"], strict=True):
            assert_quotes(place, runs[runs["dataset"] == dataset], "FM", "ccc", other.lower())


def test_the_readmes_ratios_stand_in_the_page_on_speed():
    def ratios(name):
        found = re.findall(r"([\d.]+)×", (ROOT / name).read_text(encoding="utf-8"))
        return {round(float(each)) for each in found}

    assert set() < ratios("README.md") <= ratios("docs/speed.md")


@pytest.mark.parametrize("name", ["kar-published", "edges"])
def test_the_collapses_under_the_paper_protocol_follow_from_the_scores(name):
    """Its test sets are balanced, so one class for all scores 50% on each."""
    runs, scores = (pd.read_csv(RESULTS / name / f"{each}.csv") for each in ("runs", "scores"))
    last_sound = scores.query("accuracy != 0.5").groupby("trial")["trained"].max()
    since = runs["trial"].map(last_sound).fillna(0) + 1
    assert runs["collapse_stage"].equals(since.where(since <= 10))


@pytest.mark.parametrize("name", ["ccc-cora", "stream-replay"])
def test_a_published_table_marks_the_runs_that_collapsed(name):
    counts = pd.read_csv(RESULTS / name / "runs.csv").groupby("strategy", sort=False)["collapsed"]
    places = [row[-1] for row in rows(RESULTS / name / "pm-fm.md", "| ")[1:]]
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
        (["strict"], "strict needs --ethereum"),
        (["papre"], "papre is none of"),
        (["--stored", "."], "one folder"),
        (["strict", "--stored", "nowhere"], "not a sweep's results folder"),
    ],
)
def test_a_wrong_command_changes_nothing(published, capsys, arguments, message):
    before = content(published)
    with pytest.raises(SystemExit):
        main(arguments, published)
    assert message in capsys.readouterr().err
    assert content(published) == before
