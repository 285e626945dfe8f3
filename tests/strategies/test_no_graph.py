from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from cgl.strategies import no_graph


@pytest.fixture
def forest(monkeypatch):
    monkeypatch.setattr(no_graph, "_MOST_UNBINNED", 500)
    strategy = SimpleNamespace(stage_context=SimpleNamespace(balanced=False))
    return no_graph.NoGraph.make_estimator(strategy, 7)


@pytest.mark.parametrize(("samples", "most_gap"), [(500, 0), (1500, 0.03)])
def test_it_is_a_plain_forest_on_few_samples_and_as_good_on_many(forest, samples, most_gap):
    x, y = make_classification(3000, 6, n_informative=4, n_classes=4, random_state=0)
    ours, plain = (
        each.fit(x[:samples], y[:samples]).predict_proba(x[1500:])
        for each in (forest, RandomForestClassifier(random_state=7))
    )
    assert np.array_equal(ours, plain) == (not most_gap)
    right = [np.mean(each.argmax(axis=1) == y[1500:]) for each in (ours, plain)]
    assert abs(right[0] - right[1]) <= most_gap


def test_a_rare_binary_feature_survives_the_bins(forest):
    y = (np.arange(2000) < 5).astype(int)
    found = forest.fit(y[:, None].astype(np.float32), y).predict_proba(np.array([[0.0], [1.0]]))
    assert found.argmax(axis=1).tolist() == [0, 1]
