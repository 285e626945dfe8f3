"""A sweep under DyGLib's protocol, from its search to its report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import sweep
from cgl.benchmarks.links.reading import read_rows
from cgl.common.errors import InputError
from cgl.settings import parse_settings
from sweep.config.grid import Grid
from sweep.config.grid_files import load_grid
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from sweep.reporting.sections import dyglib
from sweep.storage.jackknife import GROUPS, without_each_group
from sweep.storage.migration import migrated, migrated_row
from tests.benchmarks.links.test_dyglib import FIELDS, MODEL, events, plain
from tests.commands import inline

pytestmark = pytest.mark.slow
BATCH = 2


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    variants = load_grid("dyglib", {}).variants
    names = "history", "history-online", "edgebank-window", "edgebank-frequent"
    variants = {name: variants[name] for name in names}
    variants["updated"] = variants.pop("history-online") | {"lr": 0.01}
    fixed = FIELDS | MODEL | {"stages": None, "events_per_batch": BATCH}
    options = {"variants": variants, "search": {"lr": [0.001, 0.03]}, "racing": False}
    data = read_rows(sweep.Data(events()))
    return store(tmp_path_factory.mktemp("dyglib"), fixed, data, **options)


@pytest.fixture(scope="module")
def tables(folder):
    """The report, as if these made-up events were Enron."""
    paper = dyglib.published_figures()
    counts = read_rows(sweep.Data(events())).counts()
    enron = paper.datasets["Enron"].model_copy(update={"counts": counts})
    paper = paper.model_copy(update={"events_per_batch": BATCH, "datasets": {"Enron": enron}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dyglib, "published_figures", lambda: paper)
        publish([folder], Options())
    return folder / "report/tables"


def mean_ap(ranks):
    return np.mean(
        [
            average_precision_score(
                [1] * len(own) + [0] * len(own), [*own["score"], *own["inductive_negative_score"]]
            )
            for _, own in ranks.groupby("scored")
        ]
    )


def test_a_search_sees_validation_alone_and_the_tables_the_test_batches(folder):
    results, (_, val, test) = sweep.load(folder), plain(events())
    ranks, searched = results.ranks, results.trials.query("phase == 'search'")["trial"]
    counts = ranks[ranks["trial"].isin(searched)].groupby(["trial", "split"]).size()
    assert counts.tolist() == [sum(map(len, val))] * 2
    run = results.runs.query("variant == 'updated'").iloc[0]
    own = ranks[ranks["trial"] == run["trial"]].query("split == 'test'")
    assert len(own) == sum(map(len, test))
    assert run["inductive-AP"] == pytest.approx(mean_ap(own))
    found = without_each_group(folder, run["trial"], parse_settings(FIELDS).benchmark)
    kept = pd.util.hash_array(own["source"].to_numpy(object)) % GROUPS != 3
    assert found["inductive-AP"][3] == pytest.approx(mean_ap(own[kept]))


def test_each_published_edgebank_figure_stands_above_ours_with_the_same_memory(folder, tables):
    found = pd.read_csv(tables / "dyglib-enron-ap.csv").set_index(["Model", "Source"])
    means = 100 * sweep.load(folder).runs.groupby("variant")[["AP", "inductive-AP"]].mean()
    columns = [f"Negatives {kind} mean" for kind in ("random", "historical", "inductive")]
    assert found.loc[("EdgeBank", "published"), columns].tolist() == [83.53, 76.53, 73.89]
    ours = means["AP"]["edgebank-window"], np.nan, means["inductive-AP"]["edgebank-frequent"]
    np.testing.assert_allclose(found.loc[("EdgeBank", "ours, same memory"), columns].tolist(), ours)
    assert ("updated", "ours, online") in found.index
    text = (tables / "dyglib-enron-ap.md").read_text("utf-8")
    assert "edge features, and ours had none" in text and "up to the batch before" in text


def test_the_report_marks_online_rows_finds_no_leak_and_shows_periods(folder, tables):
    text = (tables / "ap.md").read_text("utf-8")
    assert text.count("(online)") == 1 and "updated (online)" in text
    audit = pd.read_csv(folder / "report/leaks.csv")
    assert set(audit["test"]) == {len({e for batch in plain(events())[2] for e in batch})}
    assert not audit[["test_trained_on", "val_trained_on", "test_guided_search"]].any(axis=None)
    assert len(pd.read_csv(tables / "next-by-stage.csv").filter(like="Period").columns) == 10
    cited = (folder / "report/references.bib").read_text("utf-8")
    assert "yu2023towards" in cited and "roland" not in cited


def test_describe_shows_the_parts_and_predict_is_refused(folder, tmp_path):
    events().to_csv(path := tmp_path / "edges.csv", index=False)
    arguments = "--data", path, "--set", "benchmark=links", "--set", "protocol=dyglib"
    parts = json.loads(inline("describe", *arguments, "--json").stdout)["parts"]
    train, val, test = plain(events())
    assert [each["events"] for each in parts] == [
        len(train),
        *(sum(map(len, p)) for p in (val, test)),
    ]
    assert "under DyGLib's protocol" in inline("describe", *arguments).stdout
    with pytest.raises(InputError, match="stages have no graph"):
        sweep.predict(folder, {"variant": "history"}, path)


def test_the_protocol_is_fixed_online_is_not_searched_and_the_other_protocols_fields_are_idle():
    with pytest.raises(InputError, match="dyglib belongs under"):
        _ = Grid.parse({"fixed": {"benchmark": "links"}, "axes": {"protocol": ["dyglib"]}}).cells
    with pytest.raises(InputError, match="online cannot be searched"):
        Grid.parse({"fixed": FIELDS, "search": {"online": [False, True]}})
    assert {"stages", "rivals", "online_epochs"} <= parse_settings(FIELDS).idle_fields()
    assert {"online", "events_per_batch"} <= parse_settings({"benchmark": "links"}).idle_fields()


def test_links_that_were_stored_before_they_had_protocols_are_live():
    manifest = json.loads((Path(__file__).parents[2] / "results/links/manifest.json").read_text())
    manifest["grid"]["field_defaults"]["values"].pop("protocol", None)
    grid = Grid.parse(migrated(manifest)["grid"])
    assert {each.active["protocol"] for each in grid.corners()} == {"live"}
    row = {"benchmark": "links", "memory_per": "class", "engine": "torch", "settings": "{}"}
    assert migrated_row(row | {"protocol": None})["protocol"] == "live"
    assert migrated_row(row | {"protocol": "dyglib"})["protocol"] == "dyglib"
