"""A strategy's own predictions, parameters and optimiser."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

import sweep
from cgl.learners.gnn.models import build_model
from cgl.plugins.loading import load_named
from cgl.settings import schema_of
from cgl.training.loop import StageSequence
from tests import small_streams as small
from tests.plugins.test_plugins import SMALL, plugin


def stages(tmp_path, body, **fields):
    declared = load_named([str(plugin(tmp_path, body))], tmp_path) if body else ()
    values = small.BASE | {"strategy": "mine" if body else "naive", "dropout": 0} | fields
    return StageSequence(small.build(), schema_of(declared).parse(values), 0)


def stock_loop(make_optimiser, cosine=False, keep=False):
    """Naive training with stock torch and PyG. Returns the last weights."""
    dataset, settings = small.build(), small.settings(strategy="naive", dropout=0)
    model, optimiser = build_model(settings, 12, 3), None
    start = stages(None, "")._learner.weights
    model.load_state_dict({name: torch.tensor(each) for name, each in start.items()})
    for stage in range(1, len(dataset) + 1):
        samples = dataset.offered(stage, settings.scope, None)
        x, y = torch.tensor(samples.graph.x), torch.tensor(samples.y).long()
        model.classify.meet(y)
        if not (keep and optimiser):
            optimiser = make_optimiser(model.parameters())
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 4) if cosine else None
        for _ in range(4):
            optimiser.zero_grad()
            logits = model(x, torch.tensor(samples.graph.edge_index()))
            cross_entropy(logits[samples.nodes], y).backward()
            optimiser.step()
            if schedule:
                schedule.step()
    return {name: each.numpy() for name, each in model.state_dict().items()}


def assert_close(found, expected):
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-4, err_msg=name)


@pytest.mark.parametrize(
    ("fields", "kind", "options"),
    [
        ({"optimiser": "adamw", "weight_decay": 0.3}, "AdamW", {"weight_decay": 0.3}),
        ({"optimiser": "sgd", "momentum": 0.5}, "SGD", {"momentum": 0.5}),
        ({"optimiser": "sgd", "keep_optimiser": True}, "SGD", {"momentum": 0.9}),
        ({"schedule": "cosine"}, "Adam", {}),
        ({"keep_optimiser": True}, "Adam", {}),
    ],
)
def test_the_optimiser_fields_equal_stock_torch(fields, kind, options):
    expected = stock_loop(
        lambda parameters: getattr(torch.optim, kind)(parameters, lr=0.02, **options),
        cosine="schedule" in fields,
        keep="keep_optimiser" in fields,
    )
    assert_close([*stages(None, "", **fields)][-1].state, expected)
    with pytest.raises(AssertionError):
        assert_close([*stages(None, "", engine="torch")][-1].state, expected)


def test_a_plug_in_chooses_its_optimiser_and_schedule(tmp_path):
    body = """
import torch
class Mine(Strategy):
    name = "mine"
    def make_optimiser(self, parameters):
        return torch.optim.Adamax(parameters, self.settings.lr)
    def make_schedule(self, optimiser, epochs):
        return torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
"""
    *_, last = stages(tmp_path, body)
    assert_close(last.state, stock_loop(lambda each: torch.optim.Adamax(each, 0.02), cosine=True))
    assert last.training.optimiser == "Adamax with CosineAnnealingLR"


OWN = """
import copy, torch
class Mine(Strategy):
    name = "mine"
    def __init__(self, settings):
        super().__init__(settings)
        self.early, self.late, self.teacher = torch.nn.Parameter(torch.zeros(())), [], None
    def prepare_model(self, stage, model):
        model.requires_grad_(False) if FROZEN else None
    def batch_loss(self, batch):
        if not self.late:
            self.late.append(torch.nn.Linear(1, 1))
            self.teacher = copy.deepcopy(batch.model)
            self.first = self.teacher.classify.bias.detach().clone()
        loss = (self.early - 1).square() + (self.late[0].bias - 1.5).square().sum()
        return loss + (self.teacher.classify.bias - 1).square().sum()
"""


@pytest.mark.parametrize("frozen", [False, True])
def test_parameters_on_the_strategy_are_trained_but_a_copy_of_the_model_is_not(tmp_path, frozen):
    running = stages(tmp_path, OWN.replace("FROZEN", str(frozen)), epochs=60, lr=0.05)
    first = next(running)
    mine = running._learner.strategy
    assert mine.early.item() == pytest.approx(1, abs=0.1)
    assert mine.late[0].bias.item() == pytest.approx(1.5, abs=0.3)
    assert torch.equal(mine.teacher.classify.bias, mine.first)
    assert first.training.parameters == next(stages(None, "")).training.parameters + 3


def test_own_parameters_go_back_to_the_best_epoch_with_the_model(tmp_path):
    body = """
import torch
class Mine(Strategy):
    name = "mine"
    def __init__(self, settings):
        super().__init__(settings)
        self.clock = torch.nn.Parameter(torch.zeros(()))
    def batch_loss(self, batch):
        return -self.clock  # each step of Adam adds the learning rate
"""
    running = stages(tmp_path, body, epochs=60, lr=0.1, best_epoch=True)
    best = next(running).state
    epoch = round(running._learner.strategy.clock.item() / 0.1)
    assert 0 < epoch < 60
    assert_close(next(stages(tmp_path, body, epochs=epoch, lr=0.1)).state, best)


PREDICTS = """
import numpy as np
class Mine(Strategy):
    name, told_test_groups = "mine", TOLD
    def select(self, stage, offered, random):
        return offered[:0]
    def after_training(self, state, samples):
        self.answer = self.stage_context.stage % 2
    def predict(self, samples, state):
        assert (samples.labels == -1).all() and (samples.weights == 1).all()
        return np.tile([0, len(samples) / 1000 * (1 if self.answer else -1)], (len(samples), 1))
"""


@pytest.mark.parametrize("told", [False, True])
def test_predict_sees_the_last_stage_and_no_groups_unless_it_is_told_them(tmp_path, told):
    path = plugin(tmp_path, PREDICTS.replace("TOLD", str(told)))
    rows = sweep.run_sequence(SMALL | {"strategy": "mine"}, plugins=path).predictions
    assert (rows["predicted"] == rows["trained"] % 2).all()
    asked_together = 1000 * np.abs(np.log(rows["score"] / (1 - rows["score"])))
    groups = rows.groupby(["trained", "scored", "split"] if told else ["trained"])
    np.testing.assert_allclose(asked_together, groups["label"].transform("size"))


def test_a_prediction_of_the_wrong_shape_is_refused(tmp_path):
    body = "class Mine(Strategy):\n name = 'mine'\n def predict(self, s, _): return s.labels"
    with pytest.raises(ValueError, match="predict returned the shape"):
        next(stages(tmp_path, body))


@pytest.mark.parametrize("engine", ["torch", "compiled"])
def test_a_phase_has_its_own_learning_rate(tmp_path, engine):
    body = """
import numpy as np
class Mine(Strategy):
    name = "mine"
    def lesson(self, stage, state, samples):
        orders = np.arange(len(samples))[None]
        self.after = samples.train(state, Lesson(), orders, 0, lr=0.3)
        return Lesson()
"""
    running = stages(tmp_path, body, engine=engine, epochs=1)
    trained = next(running).state
    # Adam's first step moves a weight by the learning rate, and the classifier starts at zero.
    assert np.abs(running._learner.strategy.after["classify.bias"]).max() == pytest.approx(
        0.3, 0.01
    )
    assert np.abs(trained["classify.bias"]).max() == pytest.approx(0.02, 0.01)


def test_the_removed_hook_penalty_is_refused(tmp_path):
    body = "class Mine(Strategy):\n name = 'mine'\n def penalty(self, *_): return 1"
    with pytest.raises(sweep.InputError, match="batch_loss"):
        stages(tmp_path, body)
