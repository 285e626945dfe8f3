"""Sweeps of whole graphs: their objective, metrics, reference rows, report and predictions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import sweep
from cgl.benchmarks.graphs.benchmark import GraphBenchmark
from cgl.common.errors import InputError
from cgl.common.randomness import subseed
from cgl.evaluation.scoring import roc_auc
from cgl.io.collections.synthetic import synthetic_collection
from cgl.tasks.dataset import Scope
from cgl.training.loop import StageSequence
from sweep.config.grid import Grid
from sweep.config.grid_files import load_grid
from sweep.config.sources import Source, bind
from sweep.reporting.options import Options
from sweep.reporting.published import published_papers
from sweep.reporting.sections.leaks import leak_audit
from sweep.reporting.sections.methods import methods
from sweep.reporting.sections.published import published
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.benchmarks.graphs.examples import built, collection, settings_of

DATA = synthetic_collection(graphs=120, classes=4, tasks=3)
QUICK = {"benchmark": "graphs", "stages": None, "strategy": "naive", "engine": "torch", "width": 8}


def view_of(*folders):
    return View.of(read_folders(folders), Options())


@pytest.fixture(scope="module")
def searched(store, tmp_path_factory):
    options = {"search": {"lr": [1e-5, 0.05]}, "racing": False, "seeds": 1}
    return store(tmp_path_factory.mktemp("graphs") / "out", QUICK, DATA, "synthetic", **options)


def objective(data, grid):
    return bind(grid, {"": Source.of("data", data, settings_of(data))})[0].objective


def test_the_search_aims_at_the_main_metric_of_the_scenario():
    grid = load_grid("graphs", {})
    assert objective(DATA, grid) == "ROC-AUC"
    assert objective(collection(np.arange(40) % 4), grid) == "ACC"
    assert objective(DATA, load_grid("graphs", {"scenario": ["class", "task"]})) == "ACC"
    assert objective(DATA, load_grid("graphs", {"objective": ["ACC"]})) == "ACC"
    with pytest.raises(InputError, match="judged by ACC and others by ROC-AUC"):
        load_grid("graphs", {"scenario": ["class", "labels"]})
    variants = {"one": {"scenario": "class"}, "other": {"scenario": "labels"}}
    mixed = Grid.parse({"fixed": {"benchmark": "graphs"}, "variants": variants})
    assert mixed.words.main == ("ACC", "BWT", "ROC-AUC", "ROC-AUC-BWT") and len(mixed.cells) == 2


def test_each_variant_can_name_its_own_data():
    variants = {
        "a": {"dataset": "in/many.csv"},
        "b": {"dataset": "in/one.csv"},
        "c": {"dataset": "in/one.csv", "scenario": "task"},
    }
    grid = Grid.parse({"fixed": {"benchmark": "graphs"}, "variants": variants})
    assert grid.datasets == ["in/many.csv", "in/one.csv"]
    sources = {
        f"in/{name}": Source.of(name, data, settings_of(data))
        for name, data in {"many.csv": DATA, "one.csv": collection(np.arange(40) % 4)}.items()
    }
    cells = bind(grid, sources)[0].cells
    assert [(cell.labels["dataset"], cell.labels["scenario"]) for cell in cells] == [
        ("many.csv", "labels"),
        ("one.csv", "class"),
        ("one.csv", "task"),
    ]
    with pytest.raises(InputError, match="every variant must"):
        grid.changed(variants=variants | {"d": {"scenario": "task"}})


def test_roc_auc_is_scikit_learns_of_each_task_and_never_pooled(searched):
    results = sweep.load(searched)

    def final_mean(trial, split):
        rows = results.predictions.query("trial == @trial and split == @split and trained == 3")
        return np.mean(
            [
                roc_auc_score(own["label"] % 2, np.stack(own["probabilities"])[:, 2 * stage - 1])
                for stage, own in rows.groupby("scored")
            ]
        )

    (run,) = results.runs.to_dict("records")
    assert run["ROC-AUC"] == pytest.approx(final_mean(run["trial"], "test"))
    assert not {"F1", "AP", "mAP"} & run.keys()
    (cell,) = (view := view_of(searched)).cells
    scores = [final_mean(runs[0].row["trial"], "val") for _, runs in cell.search]
    assert [cell.validation(runs) for _, runs in cell.search] == pytest.approx(scores)
    assert cell.chosen == cell.search[np.argmax(scores)][0]
    assert view.main == ("ROC-AUC", "ROC-AUC-BWT")


def test_roc_auc_tells_probabilities_apart_that_round_to_one():
    logits = np.array([[0, 50.0], [0, 60], [0, 70], [0, 55]])
    labels = np.array([0, 1, 0, 1])
    assert roc_auc(labels, softmax(logits, axis=1)) == roc_auc_score(labels, logits[:, 1])
    chances, labels = softmax(np.random.default_rng(0).normal(size=(30, 3)), 1), np.arange(30) % 3
    expected = roc_auc_score(labels, chances, multi_class="ovr")
    assert roc_auc(labels, chances) == pytest.approx(expected)


@pytest.mark.parametrize("scenario", ["class", "task", "labels"])
def test_the_references_are_fitted_for_each_task_that_is_told(scenario):
    dataset = built(DATA, scenario=scenario)
    trained = dataset.offered(len(dataset), Scope("all"))
    tested = next(dataset.evaluation(len(dataset))).samples
    inputs, queries = (np.add.reduceat(s.x, s.node_ptr[:-1]) for s in (trained, tested))
    own = np.unique(trained.y)[: None if scenario == "class" else 2]  # those of the first task
    rows, stage = np.isin(trained.y, own), len(dataset) if scenario == "class" else 1
    seed = subseed(0, "weights", stage) % 2**32
    forest = RandomForestClassifier(class_weight="balanced", random_state=seed)
    expected = {
        "no_graph": forest.fit(inputs[rows], trained.y[rows]).predict_proba(queries),
        "majority": np.tile(np.bincount(trained.y)[own] / rows.sum(), (len(tested), 1)),
    }
    for strategy, chances in expected.items():
        sequence = StageSequence(
            dataset, settings_of(DATA, scenario=scenario, strategy=strategy), 0
        )
        list(sequence)
        np.testing.assert_allclose(np.exp(sequence.logits(tested)[:, own]), chances, atol=1e-6)


def test_cglbs_split_is_audited_and_stands_beside_the_published_figures(store, tmp_path):
    same = np.arange(len(DATA)) % 60
    data = replace(DATA, same=same, synthetic=False)
    folder = store(tmp_path, QUICK | {"split": "cglb", "epochs": 1}, data, "tox21.csv", seeds=1)
    samples, view = sweep.load(folder).samples, view_of(folder)
    graphs = samples.groupby("split")["sample"].agg(lambda names: set(same[names.astype(int)]))
    audit = leak_audit(view).sheets["leaks"]
    assert audit["test_trained_on"].item() == len(graphs["test"] & graphs["train"]) > 0
    assert "copies of the same graph" in view.cells[0].leaks[0]
    (table,) = published(view)[0].tables
    assert {71.7, -13.8} <= set(table.data.select_dtypes("number").to_numpy().ravel())


def test_the_methods_say_which_models_get_only_the_sums_of_edge_features(searched):
    text = methods(view_of(searched)).paragraphs[0]
    assert "GCN (residual) cannot read them there, and got only the sums" in text
    assert "best final validation ROC-AUC" in text


def test_predict_scores_the_gaps_of_one_task_or_of_each(searched, monkeypatch):
    monkeypatch.setattr(GraphBenchmark, "load", lambda request: DATA)
    every = sweep.predict(searched)
    gaps = {
        f"{name}=1": set(DATA.names[DATA.labels[:, column] < 0])
        for column, name in enumerate(DATA.columns)
    }
    assert every.groupby("class")["id"].agg(set).to_dict() == {n: g for n, g in gaps.items() if g}

    results = sweep.load(searched)
    stored = results.predictions.merge(results.runs["trial"]).query("trained == 3 and scored == 2")
    one = sweep.predict(searched, of_class="task2=1", labelled_too=True).set_index("id")["mean"]
    expected = np.stack(stored["probabilities"])[:, 3]
    np.testing.assert_allclose(one[stored["sample"]], expected, atol=1e-5)
    with pytest.raises(InputError, match="no stage of this scenario brings that class"):
        sweep.predict(searched, of_class="kind=2")


def test_the_published_figures_are_those_of_the_grids_rows():
    grid = load_grid("cglb-graphs", {})
    tables = published_papers()["cglb_graphs"].tables
    for cell in grid.cells:
        flat = cell.settings({}).flat
        (table,) = (each for each in tables if each.only.items() <= flat.items())
        assert flat["strategy"] in table.levels("strategy") and table.runs == 3
