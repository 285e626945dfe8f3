from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from cgl.strategies import no_graph
from cgl.strategies.no_graph import NoGraph


@pytest.mark.parametrize(("samples", "drawn"), [(40, None), (200, 50)])
def test_each_tree_draws_a_bounded_number_of_samples(monkeypatch, samples, drawn):
    monkeypatch.setattr(no_graph, "_MOST_SAMPLES_PER_TREE", 50)
    rng = np.random.default_rng(0)
    x, y = rng.random((samples, 3)), rng.integers(3, size=samples)
    strategy = SimpleNamespace(stage_context=SimpleNamespace(balanced=False))
    found = NoGraph.make_estimator(strategy, 7).fit(x, y).predict_proba(x)
    expected = RandomForestClassifier(max_samples=drawn, random_state=7).fit(x, y).predict_proba(x)
    np.testing.assert_array_equal(found, expected)
