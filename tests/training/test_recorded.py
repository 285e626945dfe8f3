"""What a stage records beside its predictions: losses, and scores from before training."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score

from cgl.api.terms import Lesson
from cgl.common.randomness import subseed
from cgl.engines.interface import recorded_epochs
from cgl.learners.gnn.engines import Engines
from cgl.learners.gnn.learner import epoch_orders
from cgl.settings import parse_settings
from cgl.training.loop import StageSequence
from tests import small_streams as small
from tests.benchmarks.classes import graphs
from tests.engines.reference import graphs_from
from tests.engines.test_against_pyg import ENGINES, SHAPES, lesson_with, setup

pytestmark = pytest.mark.slow


@given(st.integers(1, 10**6))
def test_few_epochs_are_recorded_and_the_first_and_last_are_among_them(epochs):
    kept = recorded_epochs(epochs)
    assert (kept[0], kept[-1], len(kept)) == (1, epochs, min(epochs, 24))


@pytest.mark.parametrize("engine", ENGINES)
def test_the_recorded_loss_is_the_cross_entropy_before_each_step(engine):
    ours, reference, state = setup(engine, "gcn", graphs_from(SHAPES), batch_size=4)
    lesson, orders, expected = lesson_with("both", reference, state), epoch_orders(7, 3, 0, 1), []
    own = reference.loss

    def noting(chosen, terms):
        expected.append(own(chosen, Lesson()).item())
        return own(chosen, terms)

    reference.loss = noting
    reference.train(lesson, orders)
    ours.train(state, lesson, orders, seed=0)
    assert list(ours.losses) == [1, 2, 3]
    np.testing.assert_allclose(
        list(ours.losses.values()), np.reshape(expected, (3, 2)).mean(1), 1e-3
    )


@pytest.mark.parametrize("strategy", ["kar", "retraining"])
def test_a_stage_is_scored_with_the_last_stages_weights_and_the_first(small_benchmark, strategy):
    fields = {"protocol": "strict", "stages": 3, "epochs": 20, "strategy": strategy}
    settings = parse_settings(fields).settled()
    dataset = small_benchmark.build(
        settings.benchmark.fields, settings.strategy.declared.centres, 0
    )
    first, second, third = StageSequence(dataset, settings, 0)
    engines, test = Engines(settings, 8, 2), dataset.stages[2]["test"]
    states = second.state, engines.initial_state(subseed(0, "weights", 1))
    predictions = (engines.of([test]).logits(each).argmax(axis=1) for each in states)
    assert third.ahead == pytest.approx([balanced_accuracy_score(test.y, p) for p in predictions])
    assert first.ahead is None


def test_nodes_are_set_against_a_guess_and_unseen_classes_against_nothing():
    assert small.run().forward["untrained"].tolist() == [1 / 3] * 3
    assert graphs.run().forward.empty
