"""Shuffled labels and random edges hold nothing to learn, so any score above chance is a leak."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import sweep
from cgl.io.collections.synthetic import synthetic_collection
from cgl.io.transactions.synthetic import synthetic_network
from cgl.tasks.link.samples import PairSamples
from cgl.training.loop import run_sequence
from search_spaces import built_in
from sweep.config.grid_files import load_grid
from sweep.config.sources import Source
from sweep.reporting.build import build, files
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.benchmarks.classes.graphs import small_graph
from tests.small_streams import small_stream

pytestmark = pytest.mark.slow

DATA = {
    "phishing": lambda: synthetic_network(phishing=300, normal=400, unlabelled=200),
    "nodes": lambda: small_stream(nodes=600, features=40, steps=3),
    "classes": lambda: small_graph(nodes=600, features=40, classes=4),
    "graphs": lambda: synthetic_collection(graphs=300, classes=4, tasks=0),
}
# Long enough to learn the training samples by heart, which is what a leak would reward.
BRIEF = {"epochs": 30, "lr": 0.02, "width": 32, "stages": 3, "dropout": 0, "importance": "batch"}
BRIEF |= {"cat_steps": 3, "cat_width": 16, "ccc_epochs": 2, "tpp_pretraining": 2}
MOST_ERRORS = 3.5  # standard errors above chance
MARKED_AS_LEAKING = {"kar-published", "cglb-graphs", "twp-amazon"}  # in every cell


def excesses_on_random_edges(grid):
    """For each cell: by how many standard errors its ROC-AUC lies above chance.

    Only random negatives count. A historical one has occurred before, which even noise can show.
    """
    source, target = np.random.default_rng(0).integers(1, 101, (2, 2000))
    rows = pd.DataFrame({"source": source, "target": target, "time": np.arange(2000) // 3})
    brief, found = {"epochs": 4, "lr": 0.02, "width": 16, "negatives_per_target": 2}, {}
    for cell in grid.cells:
        live = {} if "protocol" in cell.fields else {"stages": 4, "search_stages": 2, "rivals": 5}
        result = sweep.run_sequence(cell.fields | brief | live, sweep.Data(rows))
        tested = len(result.ranks.query("split == 'test' and scored > trained"))
        error = np.sqrt(1 / (6 * tested))  # of Mann and Whitney's statistic, with equal groups
        found[repr(cell.labels)] = (result.metrics["ROC-AUC"] - 0.5) / error
    return found


def excesses(name, wanted):
    """For each wanted cell: by how many standard errors its last mean recall lies above chance."""
    grid = load_grid(name, {})
    if grid.benchmark == "links":  # which have no labels to shuffle
        return excesses_on_random_edges(grid)
    data = DATA[grid.benchmark]()
    labels = "labels" if grid.benchmark == "graphs" else "label"
    data = replace(data, **{labels: np.random.default_rng(0).permutation(getattr(data, labels))})
    source, found = Source.of("shuffled", data, next(grid.cells[0].corners())), {}
    for cell in grid.cells:
        settings = next(cell.corners())
        # GIN is the GNN that makes the most of a leak, and the other GNNs get the same samples.
        repeats = "gnn" in grid.axes and cell.labels["gnn"] != "gin"
        if repeats or not wanted(grid.words.leaks(settings.benchmark.fields)):
            continue
        settings = settings.changed(**BRIEF | ({"search_stages": 2} if name == "deploy" else {}))
        rows = run_sequence(source.dataset(settings, 0), settings, 0).predictions
        rows = rows[(rows["split"] == "test") & (rows["trained"] == rows["trained"].max())]
        classes = rows["label"].unique()
        recall = recall_score(rows["label"], rows["predicted"], labels=classes, average="macro")
        chance = 1 / (2 if settings.flat.get("scenario") == "task" else len(classes))
        found[repr(cell.labels)] = (recall - chance) / np.sqrt(chance * (1 - chance) / len(rows))
    return found


@pytest.mark.parametrize("name", sorted(set(built_in()) - MARKED_AS_LEAKING))
def test_a_grid_that_claims_no_leak_finds_chance(name):
    found = excesses(name, lambda leaks: not leaks)
    assert found
    assert {cell: excess for cell, excess in found.items() if excess > MOST_ERRORS} == {}


@pytest.mark.parametrize("name", sorted(MARKED_AS_LEAKING))
def test_the_other_grids_say_that_they_leak(name):
    grid = load_grid(name, {})
    assert all(grid.words.leaks(next(cell.corners()).benchmark.fields) for cell in grid.cells)


def test_the_same_check_sees_the_leak_of_the_published_protocol():
    found = excesses("kar-published", bool)
    assert len(found) == 12 and np.median(list(found.values())) > MOST_ERRORS


def test_the_same_check_sees_a_pair_that_knows_the_events_of_its_own_time(monkeypatch):
    def too_late(self, chosen, pairs=PairSamples.pairs):
        return pairs(self if self.times is None else replace(self, times=self.times + 0.5), chosen)

    monkeypatch.setattr(PairSamples, "pairs", too_late)
    found = excesses_on_random_edges(load_grid("dyglib", {"variant": ["history", "recency"]}))
    assert len(found) == 2 and min(found.values()) > MOST_ERRORS


@pytest.mark.parametrize(
    ("fixed", "leaks"),
    [({}, False), ({"protocol": "paper"}, True), ({"split": "stage"}, True)],
)
def test_every_caption_and_figure_of_a_leaking_setting_says_so(store, tmp_path, fixed, leaks):
    axes, options = {"strategy": ["naive", "kar"]}, {"figures": {"titles": False}}
    stored = read_folders([store(tmp_path, fixed, axes=axes, tables={"main": {}}, **options)])
    with pytest.MonkeyPatch.context() as patch:
        drawn = []

        def note_texts(canvas):
            drawn.append(" ".join(each.get_text() for each in canvas.texts))
            return b"", b""

        for module in ("drawing", "answer"):
            patch.setattr(f"sweep.reporting.figures.{module}.rendered", note_texts)
        document = build(View.of(stored, Options()))
    assert len(document.tables) > 10 and len(drawn) > 5
    assert {"LEAK" in table.full_caption(document) for table in document.tables} == {leaks}
    assert {"LEAKING" in texts for texts in drawn} == {leaks}
    sheets = [pd.read_csv(io.BytesIO(v)) for k, v in files(document).items() if k.endswith(".csv")]
    assert set(pd.concat(each["leaking"] for each in sheets)) == {"all cells" if leaks else "none"}
