"""The field `learner`: an estimator under any strategy that only chooses samples."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import sweep
from cgl import strategies
from cgl.api.samples import samples_of
from cgl.common.errors import InputError
from cgl.settings import parse_settings
from cgl.settings.identity import description
from cgl.training.loop import StageSequence, run_sequence
from sweep.checks.examples import built_in_examples
from sweep.config.grid import Grid
from sweep.config.sources import build
from sweep.config.strengths import with_strengths

LINEAR = "sklearn.linear_model.LogisticRegression"


def prepared(benchmark, **fields):
    examples = built_in_examples(parse_settings({}).schema)
    example = next(each for each in examples if each.fields["benchmark"] == benchmark)
    settings = parse_settings(example.fields | fields)
    return build(example.benchmark, settings, 0), settings


def final(benchmark, **fields):
    rows = run_sequence(*prepared(benchmark, **fields), 0).predictions
    return rows[rows["trained"] == rows["trained"].max()]


def test_a_window_fits_what_scikit_learn_fits_on_the_last_stages():
    dataset, settings = prepared("nodes", strategy="window", window_stages=2, learner=LINEAR)
    sequence, last = StageSequence(dataset, settings, 0), len(dataset)
    list(sequence)
    old, new = (samples_of(dataset.offered(s, settings.scope, None)) for s in (last - 1, last))
    fitted = LogisticRegression().fit((old + new).features, (old + new).labels)
    (held_out,) = dataset.evaluation(last, None)
    expected = fitted.predict_proba(samples_of(held_out.samples).features)
    np.testing.assert_allclose(np.exp(sequence.logits(held_out.samples)), expected, atol=1e-3)


@pytest.mark.parametrize("benchmark", ["phishing", "classes"])
def test_classes_are_balanced_once(benchmark):
    own = final(benchmark, strategy="boosted_trees", trees_rounds=5)
    field = final(benchmark, strategy="retraining", learner="boosted_trees", trees_rounds=5)
    assert own["score"].std() > 0.01
    np.testing.assert_allclose(own["score"], field["score"], atol=1e-3)


@pytest.mark.parametrize("learner", [LINEAR, "sklearn.svm.LinearSVC", "nearest_mean"])
def test_replay_keeps_an_estimator_from_forgetting_classes(learner):
    naive, replay = (final("classes", strategy=s, learner=learner) for s in ("naive", "replay"))
    assert (naive["predicted"] != naive["label"])[naive["scored"] == 1].all()
    assert (replay["predicted"] == replay["label"])[replay["scored"] == 1].mean() > 0.4


@pytest.mark.parametrize("strategy", strategies.taking("node"))
def test_every_strategy_runs_with_an_estimator_or_is_refused_at_once(strategy):
    fields = {"strategy": strategy, "learner": "majority"}
    try:
        dataset, settings = prepared("classes", **fields)
    except InputError as error:
        assert f"{strategy} cannot have learner = majority" in str(error)
    else:
        assert settings.strategy.declared.has_own_learner or len(
            run_sequence(dataset, settings, 0).metrics
        )


def test_an_id_covers_the_learner_and_its_fields_and_no_field_of_a_gnn():
    def described(**fields):
        return description(parse_settings({"strategy": "replay"} | fields).settled())

    trees = described(learner="boosted_trees")
    assert trees == described(learner="boosted_trees", lr=0.1, gnn="gin")
    assert trees != described(learner="boosted_trees", trees_rounds=7)
    assert trees != described(learner="boosted_trees", strategy="window")
    assert trees != described(learner="no_graph") != described() == described(learner="gnn")


def test_a_grid_searches_a_learners_strengths_and_not_the_gnns_fields():
    axes = {"learner": ["gnn", "boosted_trees"]}
    grid = Grid.parse({"fixed": {"strategy": "replay"}, "axes": axes, "search": {"lr": [0.1, 1]}})
    grid = with_strengths(grid)
    assert [set(cell.space) for cell in grid.cells] == [{"lr"}, {"trees_rounds", "trees_leaves"}]
    assert not any(cell.is_reference for cell in grid.cells)


def test_a_plug_ins_estimator_is_a_learner_and_its_code_is_in_the_id(tmp_path):
    code = """
from sklearn.linear_model import LogisticRegression
from sweep import plugin

class Mine(plugin.Strategy):
    name = "mine"

    def make_estimator(self, seed):
        return LogisticRegression(C={})
"""
    fields, found = {"benchmark": "nodes", "strategy": "replay", "stages": 2}, []
    for strength in (1, 1e-4):
        (path := tmp_path / "mine.py").write_text(code.format(strength))
        found.append(sweep.run_sequence(fields | {"learner": "mine"}, plugins=path))
    named = sweep.run_sequence(fields | {"learner": LINEAR})
    assert found[0].metrics == pytest.approx(named.metrics) != found[1].metrics
    assert found[0].trial != found[1].trial


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"learner": "boosted_tree"}, "did you mean 'boosted_trees'"),
        ({"learner": "sklearn.svm.Nothing"}, "no such class"),
        ({"learner": "sklearn.svm.SVR"}, "no classifier"),
        ({"learner": "sklearn.ensemble.VotingClassifier"}, "needs the argument estimators"),
        ({"learner": "sklearn.neighbors.KNeighborsClassifier"}, "takes no sample_weight"),
        ({"learner": LINEAR, "strategy": "ewc"}, "its lesson needs a GNN"),
    ],
)
def test_a_wrong_learner_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        parse_settings(fields)
