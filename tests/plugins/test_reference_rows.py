"""Each hook of a reference row runs, or is refused."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import sweep
from cgl.strategies.boosted_trees import BoostedTrees
from sweep.config.grid_files import load_grid
from tests.plugins.test_plugins import plugin, same

pytestmark = pytest.mark.slow

PRIOR = """
import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
class Mine(Strategy):
    name, centres = "mine", "all"
    def make_estimator(self, seed):
        return DummyClassifier(strategy="prior")
"""
WEIGHTS = """
    def select(self, stage, offered, random):
        return offered.class_balanced().weighted(
            offered.class_balanced().weights * np.where(offered.labels == 1, 1000, 0.001)
        )
"""


def run(folder, body, strategy="mine"):
    return sweep.run_sequence({"stages": 3, "strategy": strategy}, plugins=plugin(folder, body))


def test_an_estimator_is_fitted_with_the_weights_that_select_gives(tmp_path):
    scores = run(tmp_path, PRIOR + WEIGHTS).predictions["score"]
    np.testing.assert_allclose(1 - scores, 0.001 / 1000.001, rtol=1e-3)


@pytest.mark.parametrize("base", ["no_graph", "boosted_trees", "nearest_mean"])
def test_the_built_in_estimators_take_weights(base, tmp_path):
    body = f"""
import numpy as np
class Mine(built_in_strategy("{base}")):
    name = "mine"
    def select(self, stage, offered, random):
        return offered.weighted(random.choice([1000, 0.001], len(offered)))
"""
    fields = {"stages": 1} | ({"trees_rounds": 3} if base == "boosted_trees" else {})
    own, plain = (
        sweep.run_sequence(fields | {"strategy": name}, plugins=plugin(tmp_path, body))
        for name in ("mine", base)
    )
    assert np.abs(own.predictions["score"] - plain.predictions["score"]).max() > 0.01


def test_an_estimator_that_takes_no_weights_is_refused_only_if_there_are_some(tmp_path):
    body = PRIOR.replace('DummyClassifier(strategy="prior")', "KNeighborsClassifier(1)")
    assert run(tmp_path, body).metrics["ACC"] > 0.5
    with pytest.raises(sweep.InputError, match="KNeighborsClassifier takes no sample_weight"):
        run(tmp_path, body + WEIGHTS)


def test_a_selected_sample_without_a_label_is_refused(tmp_path):
    body = """
    def select(self, stage, offered, random):
        offered.labels[0] = -1
        return offered
"""
    with pytest.raises(ValueError, match="selected sample 0 has the label -1"):
        run(tmp_path, PRIOR + body)


def test_an_estimator_that_remembers_all_samples_is_one_that_is_offered_all(tmp_path):
    body = """
class Remembers(built_in_strategy("nearest_mean")):
    name, centres, old, calls = "remembers", "new", None, ""
    def select(self, stage, offered, random):
        assert self.calls == "after_training remember " * (stage - 1)
        return offered if self.old is None else self.old + offered
    def after_training(self, state, samples):
        self.calls += "after_training "
    def remember(self, state, samples, order):
        assert state == {} and sorted(order) == list(range(len(samples)))
        self.old, self.calls = samples, self.calls + "remember "
class Forgets(built_in_strategy("nearest_mean")):
    name, centres = "forgets", "new"
"""
    path, fields = plugin(tmp_path, body), {"benchmark": "classes", "classes_per_stage": 6}
    remembers, forgets, every = (
        sweep.run_sequence(fields | {"strategy": name, "edges": "drop"}, plugins=path)
        for name in ("remembers", "forgets", "nearest_mean")
    )
    assert remembers.predictions["predicted"].equals(every.predictions["predicted"])
    assert not same(forgets, every)


@pytest.mark.parametrize(
    ("hooks", "idle"),
    [
        *((f"make_estimator {each}", each) for each in ("lesson", "predict", "batch_loss")),
        *((f"fixed_logits {each}", each) for each in ("select", "remember", "make_estimator")),
        ("fixed_logits estimator_inputs", "estimator_inputs"),
        ("estimator_inputs", "estimator_inputs"),
        ("extra_inputs", "extra_inputs"),
    ],
)
def test_a_hook_that_would_never_run_is_refused(hooks, idle, tmp_path):
    body = "class Mine(Strategy):\n    name = 'mine'\n"
    body += "".join(f"    def {name}(self, *given): pass\n" for name in hooks.split())
    with pytest.raises(sweep.InputError, match=f"mine.py, Mine: {idle} would never run"):
        load_grid("quick", {}, [str(plugin(tmp_path, body))])


def trees():
    class Alone(BoostedTrees):
        settings = BoostedTrees.Fields(trees_rounds=20)
        stage_context = type("Context", (), {"balanced": False})

    return Alone.make_estimator(Alone, 0)


@pytest.mark.parametrize("sizes", [(1, 1), (5, 5), (19, 20), (35, 5), (300, 8)], ids=str)
def test_boosted_trees_tell_two_separate_classes_apart_however_few_their_samples(sizes):
    y = np.repeat([0, 1], sizes)
    x = y[:, None] + np.random.default_rng(0).uniform(0, 0.5, (len(y), 1))
    assert trees().fit(x, y).predict_proba(x).argmax(axis=1).tolist() == y.tolist()


def test_on_many_samples_they_are_scikit_learns_own():
    x = np.random.default_rng(0).normal(size=(400, 3))
    y = (x.sum(axis=1) > 0).astype(int)
    stock = HistGradientBoostingClassifier(max_iter=20, early_stopping=False, random_state=0)
    ours, theirs = (each.fit(x, y).predict_proba(x) for each in (trees(), stock))
    np.testing.assert_array_equal(ours, theirs)
