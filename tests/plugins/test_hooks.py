"""Hooks that raise, freeze or draw random numbers still give a whole and repeatable sequence."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch

import sweep
from cgl.models import seeded
from tests.commands import inline
from tests.plugins.test_api import EACH_BENCHMARK, run
from tests.plugins.test_plugins import plugin, same

pytestmark = pytest.mark.slow

STOPPING = """
class Stopping(Strategy):
    name = "stopping"
    def {hook}(self, *arguments):
        if self.stage_context.stage == 2:
            next(iter([]))
        return super().{hook}(*arguments)
"""
DRAWING = """
import torch
class Drawing(Strategy):
    name = "drawing"
    def prepare_model(self, stage, model):
        for each in model.parameters():
            each.data += 0.1 * torch.randn_like(each)
    def select(self, stage, offered, random):
        return offered[torch.randperm(len(offered))[:20].numpy()]
"""


@pytest.mark.parametrize("hook", ["prepare_model", "select", "lesson", "batch_loss", "remember"])
def test_a_stop_iteration_in_a_hook_is_an_error_and_not_the_end(hook, tmp_path):
    with pytest.raises(RuntimeError, match="StopIteration"):
        run("phishing", plugin(tmp_path, STOPPING.format(hook=hook)), strategy="stopping")


def test_the_check_names_the_line_of_a_stop_iteration(tmp_path):
    done = inline("check", plugin(tmp_path, STOPPING.format(hook="select")))
    assert done.returncode == 1
    assert "mine.py, line 8: RuntimeError: stage 2 raised StopIteration" in done.stdout


@EACH_BENCHMARK
def test_a_model_that_is_frozen_whole_is_scored_on_every_stage(benchmark, tmp_path):
    body = """
import numpy as np
class Frozen(Strategy):
    name = "frozen"
    def prepare_model(self, stage, model):
        model.requires_grad_(stage == 1)
    def remember(self, state, samples, order):
        self.first = getattr(self, "first", state["conv1.lin.weight"])
        assert np.array_equal(state["conv1.lin.weight"], self.first)
"""
    found = run(benchmark, plugin(tmp_path, body), strategy="frozen")
    assert set(found.scores["trained"]) == {1, 2, 3}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_hooks_that_draw_from_torch_repeat_with_the_seed(device, tmp_path):
    fields, path = {"strategy": "drawing", "stages": 2, "epochs": 2}, plugin(tmp_path, DRAWING)
    results = []
    for outer, seed in enumerate((0, 0, 1)):
        torch.manual_seed(outer)
        before = torch.get_rng_state()
        results.append(sweep.run_sequence(fields, seed=seed, plugins=path, device=device))
        assert torch.equal(torch.get_rng_state(), before)
    assert same(results[0], results[1]) and not same(results[0], results[2])


def test_the_generator_of_the_trials_gpu_is_seeded_and_restored(monkeypatch):
    """Torch's answers about the GPU are made up."""
    calls = []

    @contextmanager
    def entered(device):
        calls.append(("on", str(device)))
        yield

    monkeypatch.setattr(torch.cuda, "device", entered)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda device: np.int64(7))
    monkeypatch.setattr(torch.cuda, "manual_seed", lambda seed: calls.append(("seed", seed)))
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, _: calls.append(("back", state)))
    with seeded(3, "cuda:1"):
        assert calls == [("on", "cuda:1"), ("seed", 3)]
    assert calls[-1] == ("back", 7)
