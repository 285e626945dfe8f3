"""A plug-in's samples and loss terms reach the engines as it wrote them."""

import numpy as np
import pytest

import sweep
from cgl.engines.compiled.loss import Loss
from cgl.io.request import Data
from cgl.settings import schema_of
from sweep.checks.plugin_checks import verdicts
from sweep.config.grid_files import declarations
from sweep.storage.migration import former_ids
from tests.plugins.test_plugins import MINE, SMALL, plugin

pytestmark = pytest.mark.slow

DISTILS_ON_MEMORY = """
import numpy as np
from scipy.special import softmax
class Mine(Strategy):
    name, memory = "mine", None
    def select(self, stage, offered, random):
        chosen = offered if self.memory is None else offered + self.memory
        self.new, self.memory = len(offered), offered[:5]
        return chosen
    def lesson(self, stage, state, samples):
        if stage == 1:
            return Lesson()
        rows = softmax(samples.logits(state), axis=1)
        rows[: self.new] = 0
        return Lesson(SoftTargets(rows, 1.0, 5.0))
"""


def test_the_check_passes_distillation_on_a_memory_and_finds_an_engine_that_is_wrong(
    tmp_path, monkeypatch
):
    declared = declarations([str(plugin(tmp_path, DISTILS_ON_MEMORY))], tmp_path)
    assert {fault for *_, fault in verdicts(declared, Data())} == {""}

    right = Loss._table

    def as_if_no_row_were_zero(self, rows):
        return right(self, np.where(rows.any(axis=1, keepdims=True), rows, rows.max()))

    monkeypatch.setattr(Loss, "_table", as_if_no_row_were_zero)
    (fault,) = [fault for *_, fault in verdicts(declared, Data()) if fault]
    assert "their predicted probabilities differ" in fault


@pytest.mark.parametrize("benchmark", ["phishing", "nodes"])
def test_rows_follow_the_order_of_selection(tmp_path, benchmark):
    """One-hot soft targets act as the labels do, if each row reaches its own sample."""
    body = """
import numpy as np
class Labels(Strategy):
    name, memory = "labels", None
    def select(self, stage, offered, random):
        both = offered + (self.memory or offered[:3])
        self.memory, self.chosen = offered, both[random.permutation(len(both))]
        return self.chosen
class Targets(Labels):
    name = "targets"
    def select(self, stage, offered, random):
        return super().select(stage, offered, random).weighted(0)
    def lesson(self, stage, state, samples):
        logits, some = samples.logits(state), np.arange(0, len(samples), 3)
        assert np.allclose(samples.subset(some).logits(state), logits[some], atol=1e-5)
        return Lesson(SoftTargets(np.eye(logits.shape[1])[self.chosen.labels], 1, 1))
"""
    fields = (
        SMALL | {"benchmark": benchmark} | ({"features": "log"} if benchmark == "phishing" else {})
    )
    labels, targets = (
        sweep.run_sequence(fields | {"strategy": name}, plugins=plugin(tmp_path, body))
        for name in ("labels", "targets")
    )
    np.testing.assert_allclose(targets.predictions["score"], labels.predictions["score"], atol=1e-3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("offered.weights[1] = float('nan')", "sample 1 has the weight nan"),
        ("offered.labels[2] = 2", "sample 2 has the label 2, and the classes are 0 to 1"),
    ],
)
def test_illegal_samples_are_refused(tmp_path, line, message):
    body = f"{MINE}    def select(self, stage, offered, random):\n        {line}; return offered"
    with pytest.raises(ValueError, match=message):
        sweep.run_sequence(SMALL | {"strategy": "mine"}, plugins=plugin(tmp_path, body))


def test_a_plugin_strategy_has_no_former_id_since_a_fault_could_have_touched_it(tmp_path):
    schema = schema_of(declarations([str(plugin(tmp_path, MINE))], tmp_path))
    mine, lwf = (schema.parse({"strategy": each}).settled() for each in ("mine", "lwf"))
    assert former_ids("data", lwf, 0)[1] and not former_ids("data", mine, 0)[1]
