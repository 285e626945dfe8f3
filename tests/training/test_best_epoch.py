import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score
from torch.nn.functional import cross_entropy

from cgl.api.terms import Lesson
from cgl.common.errors import InputError
from cgl.learners.gnn.best_epoch import BestEpoch
from cgl.learners.gnn.learner import epoch_orders
from cgl.settings import parse_settings
from tests import small_streams as small
from tests.engines.reference import graphs_from
from tests.engines.test_against_pyg import ENGINES, SHAPES, setup

pytestmark = pytest.mark.slow

EPOCHS = 12
SEED = 1  # of the dropout. With it, the last epoch is not the best on any engine


@pytest.mark.parametrize("patience", [0, 2])
@pytest.mark.parametrize("engine", ENGINES[:3])
def test_it_keeps_what_a_run_of_the_best_length_ends_with(engine, patience):
    """With dropout on, so that scoring between the epochs would show if it disturbed training."""
    fields = {"dropout": 0.3, "lr": 0.05, "batch_size": 4}
    ours, _, state = setup(engine, "gin", graphs_from(SHAPES), **fields)
    held = graphs_from(SHAPES * 2, seed=1)
    judge, orders = setup(engine, "gin", held, **fields)[0], epoch_orders(7, EPOCHS, 0, 1)
    states = [ours.train(state, Lesson(), orders[:n], seed=SEED) for n in range(1, EPOCHS + 1)]
    logits, y = [torch.tensor(judge.logits(each)).double() for each in states], torch.tensor(held.y)
    merits = [(accuracy_score(y, z.argmax(1)), -cross_entropy(z, y).item()) for z in logits]
    best_so_far = [max(range(n + 1), key=merits.__getitem__) for n in range(EPOCHS)]
    last = next((n for n in range(EPOCHS) if 0 < patience <= n - best_so_far[n]), EPOCHS - 1)
    assert best_so_far[last] < last and (last < EPOCHS - 1) == bool(patience)

    watcher = BestEpoch(judge.logits, held.y, balanced=False, patience=patience)
    ours.train(state, Lesson(), orders, SEED, watcher)
    assert watcher.epochs == last + 1
    for name, expected in states[best_so_far[last]].items():
        np.testing.assert_array_equal(watcher.state[name], expected)


def test_the_steps_that_patience_saves_are_not_counted():
    fields = {"strategy": "naive", "epochs": 60, "best_epoch": True}
    assert small.run(patience=2, **fields).steps < small.run(**fields).steps == 60 * small.STEPS


def test_patience_needs_the_best_epoch():
    with pytest.raises(InputError, match="set best_epoch = true"):
        parse_settings({"patience": 3})
