"""The grid `cglb` takes the steps that CGLB's own code took, on a small synthetic graph.

`cglb_steps.json` holds what QueuQ/CGLB 0c72c93 computed from the same split and starting weights:
the loss of each step, and the last weights. results/peers/README.md says how it was run, and which
two slips of that code were corrected for this record.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from cgl.benchmarks.classes.benchmark import ClassBenchmark
from cgl.learners.gnn.engines import Engines
from cgl.training.loop import StageSequence
from sweep.config.grid_files import load_grid
from tests.benchmarks.classes.graphs import small_graph

RECORDED = Path(__file__).with_name("cglb_steps.json")
GRAPH = small_graph(nodes=120, edges=260, features=6)
WEIGHTS = ("conv1.nn.weight", "conv2.nn.weight")
CELLS = {
    f"{first.strategy.name} {first.flat['scenario']}": first
    for first in (next(cell.corners()) for cell in load_grid("cglb", {}).cells)
}


def settings_of(name):
    """Each memory holds all nodes, so that no draw matters."""
    changes = {"gem_sampler": "random"} if name == "gem task" else {}
    return CELLS[name].changed(width=6, epochs=6, **changes)


def trained(settings, graph, monkeypatch):
    """The starting weights, which are the test's own, and the result of each stage."""
    fresh, start = Engines.initial_state, {}

    def given(engines, seed):
        state, random = fresh(engines, seed), np.random.default_rng(0)
        for name in WEIGHTS:
            limit = state[name].shape[1] ** -0.5
            start[name] = random.uniform(-limit, limit, state[name].shape).astype(np.float32)
        return state | {name: each.copy() for name, each in start.items()}

    monkeypatch.setattr(Engines, "initial_state", given)
    dataset = ClassBenchmark(graph).build(settings.benchmark.fields, "new", 0)
    return start, list(StageSequence(dataset, settings, 0))


@pytest.mark.parametrize("name", CELLS)
@pytest.mark.parametrize("engine", ["torch", pytest.param("compiled", marks=pytest.mark.slow)])
def test_it_takes_the_steps_that_cglb_took(name, engine, monkeypatch):
    recorded = json.loads(RECORDED.read_text())[name]
    _, stages = trained(settings_of(name).changed(engine=engine), GRAPH, monkeypatch)
    losses = np.array([list(each.training.losses.values()) for each in stages]).ravel()
    weights = np.concatenate([stages[-1].state[each].ravel() for each in WEIGHTS])
    counted = 2 if name.startswith("twp") else 1  # CGLB shows L, and steps on 2 L
    np.testing.assert_allclose(losses / counted, recorded["losses"], rtol=1e-4)
    np.testing.assert_allclose(weights, recorded["weights"], atol=2e-5)
