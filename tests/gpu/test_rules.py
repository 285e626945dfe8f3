"""The simulated GPU refuses what CUDA refuses, and allows what it allows.

The same statements run on a real GPU wherever there is one, which checks the simulation.
"""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from cgl.engines.modes import deterministic
from tests.gpu.device import simulated_gpu

DEVICES = [
    pytest.param(simulated_gpu, id="simulated"),
    pytest.param(nullcontext, id="real", marks=pytest.mark.gpu),
]
REFUSED = {
    "sum with the CPU": lambda x: x + torch.ones(3),
    "a view of it": lambda x: x[1:].detach() * torch.ones(2),
    "a number from it": lambda x: x.sum() * torch.ones(3),
    "written to the CPU": lambda x: torch.zeros(()).add_(x.sum()),
    "joined": lambda x: torch.stack([x.sum(), torch.tensor(0.0)]),
    "selected": lambda x: x.index_select(0, torch.tensor([0])),
    "as an index": lambda x: torch.ones(3)[x.long()],
    "assigned": lambda x: x.index_put_((torch.tensor([0, 1]),), torch.ones(2)),
    "a layer left behind": lambda x: torch.nn.Linear(3, 1)(x),
    "a copied layer": lambda x: copy.deepcopy(torch.nn.Linear(3, 1).to(x.device))(x.cpu()),
    "a copied tensor": lambda x: copy.deepcopy(x) + torch.ones(3),
    "a gradient": lambda x: torch.autograd.grad(x.requires_grad_().sum(), x)[0].numpy(),
    "numpy": lambda x: x.numpy(),
    "asarray": lambda x: np.asarray(x),
    "in a NumPy function": lambda x: np.concatenate([x, x]),
    "a generator": lambda x: torch.rand(3, device=x.device, generator=torch.Generator()),
    "whole numbers": lambda x: x.long()[None] @ x.long()[:, None],
    "no kernel": lambda x: torch.histogram(x, 2),
    "a sparse matrix": lambda x: torch.eye(3).to_sparse() @ x[:, None],
    "not deterministic": lambda x: torch.bincount(x.long(), x),
}
ALLOWED = {
    "a number": lambda x: x * torch.tensor(1.0),
    "indices": lambda x: x[torch.arange(3)][np.arange(3)][[0, 1, 2]],
    "a mask": lambda x: torch.where(x > 0, x, -torch.inf),
    "new tensors": lambda x: x.new_tensor([0, 0, 0]) + x.new_zeros(3) + torch.ones_like(x) * x,
    "moved": lambda x: torch.from_numpy(x.cpu().numpy()).to(x),
    "copied into": lambda x: torch.empty(3, device="cuda").copy_(torch.empty(3).copy_(x)),
    "sparse": lambda x: (torch.eye(3).to_sparse().cuda() @ x[:, None])[:, 0],
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", REFUSED)
def test_it_refuses(name, device):
    REFUSED[name](torch.tensor([1.0, 1.0, 2.0]))  # so the device alone is at fault
    with device(), deterministic(True), pytest.raises((RuntimeError, TypeError)):
        REFUSED[name](torch.tensor([1.0, 1.0, 2.0], device="cuda"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ALLOWED)
def test_it_allows(name, device):
    with device():
        found = ALLOWED[name](torch.tensor([1.0, 1.0, 2.0], device="cuda"))
        assert found.is_cuda and found.tolist() == [1, 1, 2]


@pytest.mark.parametrize("device", DEVICES)
def test_a_gradient_comes_back_to_the_cpu(device):
    with device():
        x = torch.ones(2, requires_grad=True)
        x.cuda().square().sum().backward()
        assert x.grad.numpy().tolist() == [2, 2]


@pytest.mark.parametrize("device", DEVICES)
def test_it_has_a_generator_of_its_own(device):
    def drawn(seed):
        torch.default_generator.manual_seed(0)
        torch.cuda.manual_seed(seed)
        return torch.rand(2, device="cuda").tolist(), torch.rand(2).tolist()

    with device(), torch.random.fork_rng(devices=[0]):
        first, again, other = map(drawn, (1, 1, 2))
    assert first == again and first[0] != other[0] and first[1] == other[1]


@pytest.mark.parametrize("device", DEVICES)
def test_a_graph_runs_only_when_it_is_replayed_and_keeps_the_numbers_of_its_capture(device):
    with device():
        x, total, factor = torch.ones(2, device="cuda"), torch.zeros(2, device="cuda"), 2
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            total.add_(factor * x)
        assert total.tolist() == [0, 0]
        for factor in (10, 100):
            x.fill_(factor)
            graph.replay()
        assert total.tolist() == [220, 220]
