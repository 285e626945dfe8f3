"""What is said of GPUs, and the device check. Torch's answers about the cards are made up."""

import sys

import numpy as np
import pytest
import torch

import sweep
from cgl import benchmarks, gnns, strategies
from cgl.common.errors import InputError
from cgl.tasks.graph.graphed import GraphedEngine
from sweep import check
from sweep.checks import device_check
from sweep.checks.device_check import cases, fault_of
from sweep.execution import devices

CUDA_13 = ["sm_75", "sm_80", "sm_90a", "sm_100", "sm_120", "compute_120"]
WITHOUT_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


def pretend(monkeypatch, *capabilities, built_for=CUDA_13):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    for name, function in {
        "init": lambda: None,
        "is_available": lambda: True,
        "device_count": lambda: len(capabilities),
        "get_device_capability": capabilities.__getitem__,
        "get_device_name": lambda index: f"card {index}",
        "get_arch_list": lambda: built_for,
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)


@pytest.mark.parametrize(
    ("capability", "built_for", "advice"),
    [
        ((7, 0), CUDA_13, "older CUDA"),
        ((8, 6), CUDA_13, None),
        ((9, 0), CUDA_13, None),
        ((13, 0), CUDA_13, None),
        ((7, 0), ["sm_60", "sm_70", "sm_90"], None),
        ((12, 0), ["sm_60", "sm_70", "sm_90"], "newer CUDA"),
    ],
)
def test_a_card_needs_code_for_its_generation(monkeypatch, capability, built_for, advice):
    pretend(monkeypatch, capability, built_for=built_for)
    count, faults = devices.local_gpus()
    assert (count, [advice in each for each in faults]) == ((0, [True]) if advice else (1, []))


def test_an_old_driver_is_named(monkeypatch):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).")

    pretend(monkeypatch, (8, 0), (8, 0))
    monkeypatch.setattr(torch.cuda, "init", init)
    count, (fault,) = devices.local_gpus()
    assert count == 0
    assert "found version 11040" in fault
    assert "update the NVIDIA driver" in fault


@WITHOUT_GPU
def test_a_cpu_build_beside_a_gpu_is_named_before_anything_is_written(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla T4'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(InputError, match=r"--gpus-only.*Tesla T4.*install a CUDA build"):
        sweep.run_sweep("quick", out=tmp_path / "out", gpus_only=True)
    assert not (tmp_path / "out").exists()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.local_gpus() == (0, [])


@pytest.mark.parametrize(
    ("device", "message"), [("gpu", "unknown device 'gpu'"), ("cuda:1", "torch sees 1 GPUs")]
)
def test_a_device_that_is_not_there_is_refused(monkeypatch, device, message):
    pretend(monkeypatch, (8, 0))
    with pytest.raises(InputError, match=message):
        sweep.run_sequence({"epochs": 1}, device=device)


@pytest.mark.parametrize(
    ("message", "free", "culprit"),
    [
        ("CUDA error: uncorrectable ECC error encountered", 16, "device"),
        (
            "CUDA error: an illegal memory access\nor a device-side assert",
            16,
            "device",
        ),
        ("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate`", 16, "device"),
        ("CUDA error: device-side assert triggered", 16, "trial"),
        ("CUDA error: operation not permitted when stream is capturing", 16, "trial"),
        ("CUDA out of memory. Tried to allocate 40.00 GiB", 14, "trial"),
        ("CUDA out of memory. Tried to allocate 2.00 MiB", 0, "device"),
        ("Expected all tensors to be on the same device, but found cuda:0 and cpu", 16, None),
    ],
)
def test_whose_fault_an_error_is(monkeypatch, message, free, culprit):
    pretend(monkeypatch, (8, 0))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free, 16))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 1)
    assert devices.blame(RuntimeError(message), share=1) == culprit


def test_the_check_leaves_out_no_combination_that_a_grid_may_hold():
    found = {
        (c.settings.benchmark.name, c.settings.strategy.name, c.settings.model.gnn) for c in cases()
    }
    assert found == {
        (benchmark, name, gnn)
        for benchmark, kind in benchmarks.known().items()
        for name in strategies.taking(kind.sample_kind)
        for gnn in [*gnns.taking(kind.sample_kind), *["history", "tpnet"] * (benchmark == "links")]
        if name not in ("majority", "no_graph", "nearest_mean", "boosted_trees")
        if name not in ("edgebank", "recency", "popularity", "decayed_popularity")
        if name != "common_neighbours"
    }


def test_the_check_passes_on_the_cpu_and_sees_a_wrong_loss(monkeypatch, capsys):
    few = [
        c for c in cases() if (c.settings.model.gnn, c.settings.strategy.name) == ("gcn", "naive")
    ]
    few.append(next(each for each in cases() if not each.settings.training.deterministic))
    monkeypatch.setattr(device_check, "cases", lambda declared: few)
    monkeypatch.setattr(sys, "argv", ["check", "--device", "cpu"])
    assert check._main() == 0
    assert f"{len(few)} of {len(few)} sequences on cpu agree" in capsys.readouterr().out
    monkeypatch.setattr(GraphedEngine, "_mean", lambda self, values, batch: values.max())
    assert check._main() == 1
    failed = [each for each in capsys.readouterr().out.splitlines() if "FAILED" in each]
    assert [each.endswith("naive, gcn, graphed, deterministic") for each in failed] == [True] * 2


def test_the_check_sees_a_deterministic_mode_that_does_not_repeat(monkeypatch):
    noise = np.random.default_rng(0)
    monkeypatch.setattr(device_check, "_scores", lambda *_: noise.normal(0.5, 1e-7, 10))
    case = next(each for each in cases() if each.settings.training.deterministic)
    assert fault_of(case, "cpu") == "two runs gave different scores"


@pytest.mark.gpu
def test_every_whole_sequence_on_the_gpu_agrees_with_the_cpu():
    assert {each.name: fault for each in cases() if (fault := fault_of(each, "cuda"))} == {}
