"""What a CUDA graph needs of a step, checked on the CPU. test_against_pyg.py checks its results."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from cgl.engines.modes import deterministic
from cgl.engines.pytorch import TorchEngine
from cgl.learners.gnn.learner import epoch_orders
from cgl.settings import parse_settings
from cgl.tasks.graph import graphed
from cgl.training.loop import run_sequence
from tests.engines.reference import graphs_from
from tests.engines.test_against_pyg import GNNS, SHAPES, lesson_with, setup

pytestmark = pytest.mark.slow

#: These make the host wait for the device, or copy from the host.
FORBIDDEN = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "lift_fresh")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        plain = torch.utils._pytree.tree_map_only(torch.Tensor, lambda t: t.shape, args)
        if "profiler" not in str(operation):
            self.calls.append(f"{operation}{plain}")
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("gnn", GNNS)
def test_steps_of_one_size_are_one_program_that_never_asks_the_host(gnn, monkeypatch):
    programs = {}

    def recorded(self, row):
        with Recorder() as recorder:
            self._step(row)
        programs.setdefault(len(row), []).append(tuple(recorder.calls))

    monkeypatch.setattr(graphed._Replay, "__call__", recorded)
    fields = {"batch_size": 5, "clip_norm": 0.05, "weight_decay": 0.1}
    ours, reference, state = setup("graphed", gnn, graphs_from(SHAPES * 2), **fields)
    ours.train(state, lesson_with("both", reference, state), epoch_orders(14, 4, 0, 1), seed=0)
    assert len(programs) == 2
    for _, *replayed in programs.values():  # a size's first step is not recorded
        (program,) = set(replayed)
        assert not [call for call in program if any(word in call for word in FORBIDDEN)]


@pytest.mark.parametrize("gnn", GNNS)
def test_more_padding_changes_nothing(gnn, monkeypatch):
    ours, reference, state = setup("graphed", gnn, graphs_from(SHAPES), batch_size=3)
    lesson, found = lesson_with("both", reference, state), []
    for smallest in (2, 2048):
        monkeypatch.setattr(graphed, "_SMALLEST", smallest)
        found.append(ours.train(state, lesson, epoch_orders(7, 2, 0, 1), seed=0))
    for name, value in found[0].items():
        np.testing.assert_allclose(found[1][name], value, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("gnn", ["gcn", "gin"])
def test_a_watcher_that_scores_between_epochs_changes_nothing_and_can_stop(gnn, device):
    ours, reference, state = setup(f"graphed:{device}", gnn, graphs_from(SHAPES), batch_size=3)
    lesson, orders, seen = lesson_with("both", reference, state), epoch_orders(7, 5, 0, 1), []

    def watch(weights):
        seen.append(ours.logits(weights))
        return len(seen) == 3

    with deterministic(True):
        watched = ours.train(state, lesson, orders, seed=0, watch=watch)
        np.testing.assert_equal(watched, ours.train(state, lesson, orders[:3], seed=0))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("engine", ["torch", "graphed"])
def test_a_gpu_is_in_the_deterministic_mode_for_the_length_of_the_trial(
    small_benchmark, engine, device, monkeypatch
):
    fields = {"engine": engine, "gnn": "gat", "epochs": 3, "stages": 2}
    settings, modes = parse_settings(fields), []
    dataset = small_benchmark.build(settings.benchmark.fields, "reappearing", 0)

    def noting(*arguments, train=TorchEngine.train, **named):
        modes.append(torch.are_deterministic_algorithms_enabled())
        return train(*arguments, **named)

    monkeypatch.setattr(TorchEngine, "train", noting)
    first, second = (run_sequence(dataset, settings, 0, device) for _ in range(2))
    assert first.predictions["score"].equals(second.predictions["score"])
    assert set(modes) == {device != "cpu"} and not torch.are_deterministic_algorithms_enabled()
