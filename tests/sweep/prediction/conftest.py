from functools import partial

import pytest
from sklearn import ensemble


@pytest.fixture(scope="module")
def few_trees():
    """For tests that do not ask how good a ranking is. The trees take most of their time."""
    few = partial(ensemble.HistGradientBoostingClassifier, max_iter=10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ensemble, "HistGradientBoostingClassifier", few)
        yield
