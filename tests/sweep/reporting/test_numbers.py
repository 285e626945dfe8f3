"""The report of a real sweep, against scikit-learn, SciPy and statsmodels."""

import re
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttost_paired

import sweep
from sweep.reporting.inference import Estimate
from tests.sweep.reporting.recompute import recompute

METRICS = ["ACC", "BWT", "FM", "PM", "MaxF", "F1", "ROC-AUC", "AP"]
METRICS += ["macro-F1", "macro-F1-BWT", "mAP", "mAP-BWT"]
METHODS, REFERENCES = ["naive", "lwf", "kar", "retraining"], ["majority", "no_graph"]
GNNS = ["gcn", "gin"]


@pytest.fixture(scope="module")
def truth(swept):
    return recompute(swept[0])


@pytest.fixture(scope="module")
def seeds(truth):
    @cache
    def seeds(strategy, gnn, phase="confirm"):
        rows = truth[(truth["strategy"] == strategy) & (truth["gnn"].fillna(gnn) == gnn)]
        return rows[rows["phase"] == phase].sort_values("seed")

    return seeds


@pytest.fixture(scope="module")
def sheet(swept):
    return lambda name: pd.read_csv(swept[0] / "report" / f"{name}.csv")


@pytest.fixture(scope="module")
def stuck(seeds):
    """For each seed, the stages after which it predicts one class, as majority does by design."""
    return lambda strategy, gnn: [
        stages if strategy != "majority" else set() for stages in seeds(strategy, gnn)["one_class"]
    ]


def ends_collapsed(stages):
    return 5 in stages


def varies(values):
    return np.ptp(np.asarray(values)) > 1e-9


def half_width(values, row):
    """Of the 95% interval: SciPy's over the seeds, and that of the search's luck, in squares."""
    own = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return np.hypot(own, stats.t.ppf(0.975, 9) * row.search_error)


def test_the_summary(sheet, seeds):
    summary = sheet("summary")
    assert len(summary) == 6 * 2 * len(METRICS)
    for row in summary.itertuples():
        values = seeds(row.strategy, row.gnn)[row.metric]
        assert (row.mean, row.std, row.n) == approx((values.mean(), values.std(), 3))
        half = half_width(values, row)
        assert (row.ci_low, row.ci_high) == approx((row.mean - half, row.mean + half), abs=1e-7)
    lucky = summary.groupby(summary["strategy"].isin(METHODS))["search_error"].max()
    assert lucky[False] == 0 < lucky[True] and not summary["sample_error"].any()


def test_load_gives_the_same_as_the_files(swept, truth, sheet):
    results = sweep.load(str(swept[0]))
    pd.testing.assert_frame_equal(results.summary, sheet("summary"), check_dtype=False)
    runs = results.runs.set_index("trial")
    np.testing.assert_allclose(runs[METRICS], truth.loc[runs.index, METRICS], atol=1e-12)
    for name in ("trials", "scores", "predictions", "samples"):
        assert getattr(results, name).shape == pd.read_parquet(swept[0] / f"{name}.parquet").shape


@pytest.mark.parametrize("metric", METRICS)
def test_each_printed_table(swept, sheet, seeds, stuck, metric):
    tables = swept[0] / "report" / "tables"
    lines = (tables / f"{metric.lower()}.md").read_text(encoding="utf-8").splitlines()
    printed = [row.split("|")[2:-1] for row in lines if row.startswith("|")][2:]
    latex = (tables / f"{metric.lower()}.tex").read_text().replace(r"{\ensuremath{-}}", "-")
    in_latex = iter(re.findall(r"(-?[\d.]+) \S+pm}} ([\d.]+)", latex))
    tests = sheet("comparisons").query("metric == @metric")
    sign = -1 if metric in ("FM", "MaxF") else 1
    for strategy, row in zip(METHODS + REFERENCES, printed, strict=True):
        for gnn, text in zip(GNNS, row, strict=True):
            values = 100 * seeds(strategy, gnn)[metric]
            figures = re.search(r"(-?[\d.]+) ± ([\d.]+)", text).groups()
            assert list(map(float, figures)) == approx([values.mean(), values.std()], abs=0.05001)
            assert next(in_latex) == figures
            alike = "naive", "lwf"  # under this protocol, the others have test sets of their own
            sound = [each for each in alike if not any(map(ends_collapsed, stuck(each, gnn)))]
            means = {each: sign * seeds(each, gnn)[metric].mean() for each in sound}
            best = {each for each in sound if means[each] > max(means.values()) - 1e-9}
            assert ("**" in text) == (strategy in best)
            close = tests.query("gnn == @gnn and p_holm >= 0.05")[["first", "second"]]
            near = any(strategy in pair and best & set(pair) for pair in close.itertuples(False))
            assert ("†" in text) == (near and strategy in set(sound) - best)
            assert ("‡" in text) == any(map(ends_collapsed, stuck(strategy, gnn)))


def test_paired_tests(sheet, seeds):
    table = sheet("comparisons")
    families = table.groupby(["metric", "gnn", table["second"].isin(REFERENCES)])
    assert set(families.size()) == {6, 8}
    checked = 0
    for _, family in families:
        for name in ("p", "p_equivalent"):
            adjusted = multipletests(family[name], method="holm")[1]
            np.testing.assert_allclose(family[f"{name}_holm"], adjusted)
        for row in family.itertuples():
            a, b = (seeds(each, row.gnn)[row.metric].to_numpy() for each in (row.first, row.second))
            assert row.mean == approx((a - b).mean())
            assert row.ci_high - row.mean == approx(half_width(a - b, row), abs=1e-7)
            if varies(a - b):
                assert (row.p < 0.05) == (not row.ci_low < 0 < row.ci_high)
                seeds_alone = Estimate.of(a - b)
                expected = stats.ttest_rel(a, b).pvalue, ttost_paired(a, b, -0.02, 0.02)[0]
                assert (seeds_alone.p_not_zero(), seeds_alone.p_within(0.02)) == approx(expected)
                checked += 1
    assert checked > len(table) / 2


def test_effects(sheet, truth):
    methods = truth.query("phase == 'confirm' and gnn.notna()")
    effects = sheet("effects")
    assert len(effects) == (3 + 1) * len(METRICS)
    for row in effects.itertuples():
        means = methods.pivot_table(row.metric, "seed", row.axis)
        gaps = means[row.first] - means[row.second]
        assert (row.mean, row.std) == approx((gaps.mean(), gaps.std()))


def test_cost(sheet, seeds, swept):
    samples = pd.read_parquet(swept[0] / "samples.parquet").query("split == 'train'")
    sizes = samples.groupby(["dataset_key", "stage"]).size()
    rows = sheet("tables/cost").query("strategy in @METHODS").to_dict("records")
    assert len(rows) == len(METHODS) * len(GNNS)
    for row in rows:
        runs, whole = seeds(row["strategy"], row["gnn"]), seeds("retraining", row["gnn"])
        stages = [sizes[key] for key in runs["dataset_key"]]
        assert row["Samples"] == approx(np.mean([each.max() for each in stages]))
        assert row["Steps"] == approx(
            row["Epochs"] * np.mean([np.ceil(s / 32).sum() for s in stages])
        )
        share = 100 * runs["train_seconds"].sum() / whole["train_seconds"].sum()
        assert row["Against retraining Seconds"] == approx(share)
        gap = 100 * (runs["ACC"].mean() - whole["ACC"].mean())
        assert row["Against retraining ACC"] == approx(gap)


def test_the_tables_of_the_kar_paper(sheet, seeds, swept):
    four, five = (sheet(f"tables/kar-table{n}-acc").set_index("strategy") for n in (4, 5))
    for strategy in METHODS:
        search = seeds(strategy, "gin", "search")
        found = four.loc[strategy, ["gin ours mean", "gin ours std", "gin ours n"]].tolist()
        assert found == approx([100 * search["ACC"].mean(), 100 * search["ACC"].std(), 4])
        one = search.query("epochs == 300 and lr == 0.005")["ACC"].item()
        assert five.loc[strategy, "gin ours mean"] == approx(100 * one)
    assert four.loc["kar", ["gin published mean", "gin published std"]].tolist() == [91.6, 0.4]
    assert np.isnan(four.loc["lwf", "gin published mean"])
    caption = (swept[0] / "report/tables/kar-table4-acc.md").read_text(encoding="utf-8")
    assert "not comparable" in caption
    assert "not the paper's 9 settings" in caption


def exact_curve(r, metric):
    r = {key: Fraction(value).limit_denominator(1000) for key, value in r.items()}
    if metric == "ACC":
        return {n: sum(r[n, j] for j in range(1, n + 1)) / n for n in range(1, 6)}
    return {n: sum(r[n, j] - r[j, j] for j in range(1, n)) / (n - 1) for n in range(2, 6)}


def test_convergence_in_exact_fractions(sheet, seeds, stuck):
    runs = sheet("convergence")
    assert len(runs) == 12 * 3 * 2 * 6
    assert set(runs["converges"]) == {True, False}
    for row in runs.itertuples():
        curve = exact_curve(seeds(row.strategy, row.gnn)["r"].iloc[row.seed], row.metric)
        stages = stuck(row.strategy, row.gnn)[row.seed]
        curve = {n: curve[n] for n in curve if n not in stages and not ends_collapsed(stages)}
        limit = Fraction(str(row.epsilon))
        calm = {n for n in curve if n - 1 in curve and abs(curve[n] - curve[n - 1]) <= limit}
        starts = [t for t in sorted(calm) if set(range(t, t + row.k)) <= calm]
        assert (row.converges, row.at_end) == (bool(starts), 6 - row.k in starts)
        assert (row.first_stage == starts[0]) if starts else np.isnan(row.first_stage)
    counts = sheet("tables/convergence-bwt").set_index(["gnn", "strategy"])
    chosen = runs.query("metric == 'BWT' and epsilon == 0.05 and k == 2").groupby(
        ["gnn", "strategy"]
    )
    assert counts["ε = 0.05 k = 2 converge"].to_dict() == chosen["converges"].sum().to_dict()


def test_the_terms_of_each_change(sheet, seeds):
    later = sheet("stages").query("stage >= 3")
    assert len(later) == 12 * 3 * 3
    for row in later.itertuples():
        r, n = seeds(row.strategy, row.gnn)["r"].iloc[row.seed], row.stage
        curve = exact_curve(r, "ACC")
        change = float(curve[n] - curve[n - 1])
        assert (row.delta_acc, row.transfer + row.carried + row.new_stage) == approx((change,) * 2)
        assert row.influence == approx(sum(r[n, j] - r[n - 1, j] for j in range(1, n)))


def test_the_sampling_error(sheet, seeds, swept):
    scores = pd.read_parquet(swept[0] / "scores.parquet").query("split == 'test' and trained == 5")
    final = scores[scores["trial"].isin(seeds("naive", "gcn").index)]
    variance = (stats.binom.var(final["n"], final["accuracy"]) / final["n"] ** 2).mean()
    row = sheet("tables/convergence-acc").set_index(["gnn", "strategy"]).loc["gcn", "naive"]
    assert (row["Error of R"], row["Error of ACC"]) == approx(np.sqrt([variance, variance / 5]))


def test_the_leak_audit(sheet, seeds, swept):
    samples = pd.read_parquet(swept[0] / "samples.parquet")
    sets = samples.groupby(["dataset_key", "split"])["sample"].agg(set)
    audit = sheet("leaks")
    for row in audit.itertuples():
        own = sets[seeds(row.strategy, row.gnn)["dataset_key"].iloc[row.seed]]
        assert (row.test, row.test_trained_on) == (
            len(own["test"]),
            len(own["test"] & own["train"]),
        )
        assert row.val_trained_on == len(own["val"] & own["train"])
    shared = audit.groupby("strategy")["test_trained_on"].sum()
    assert shared["naive"] == 0 < shared["kar"]
    assert audit["label_is_feature"].all()
    assert "different held-out sets" in " ".join(swept[1].stdout.split())
