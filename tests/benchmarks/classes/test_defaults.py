"""What `benchmark = "classes"` gives when nothing else is named."""

from dataclasses import replace

import numpy as np
import pytest

import sweep
from cgl.engines.pytorch import TorchEngine
from cgl.settings import parse_settings
from search_spaces import built_in
from sweep.config.grid_files import load_grid
from tests.benchmarks.classes.graphs import run, small_graph
from tests.small_streams import same

SAMPLED = {"benchmark": "classes", "strategy": "naive", "classes_per_stage": 10, "epochs": 1}


def test_it_has_the_model_and_the_training_of_cglb():
    settings = parse_settings({"benchmark": "classes"})
    model, training = settings.model, settings.training
    assert (model.layers, model.width, model.headless, model.dropout) == (2, 256, True, 0)
    assert (training.epochs, training.lr, training.weight_decay) == (200, 0.005, 0.0005)


def test_the_task_scenario_has_no_weight_decay_unless_it_is_given():
    task = {"benchmark": "classes", "scenario": "task"}
    assert parse_settings(task).training.weight_decay == 0
    assert parse_settings(task | {"weight_decay": 0.1}).training.weight_decay == 0.1


@pytest.mark.parametrize("name", built_in())
def test_all_rows_of_a_grid_search_the_same_training_and_none_is_bound_to_a_decay(name):
    grid, searches = load_grid(name, {}), set()
    for cell in grid.cells:
        corners = list(cell.corners())
        if corners[0].has_gnn:
            own = corners[0].strategy.values
            shared = {n: v for n, v in cell.space.items() if n.rpartition(".")[2] not in own}
            searches.add(repr(shared))
            copies_a_set_up = name in ("cglb", "twp-amazon")  # each says: no ground for a claim
            assert copies_a_set_up or any(each.training.weight_decay == 0 for each in corners)
    assert len(searches) == 1


@pytest.mark.slow
@pytest.mark.parametrize("kar_balance", ["weight", "cut"])
def test_kar_with_nothing_to_replay_is_naive_on_unequal_classes(kar_balance):
    graph = small_graph()
    moved = (graph.label % 2 == 1) & (np.arange(len(graph.label)) % 3 > 0)
    graph = replace(graph, label=graph.label - moved)
    kar = run(graph, strategy="kar", edges="drop", kar_balance=kar_balance)
    assert same(kar, run(graph, strategy="naive", edges="drop"))
    assert not same(kar, run(graph, strategy="naive", edges="drop", balance="none"))


@pytest.mark.slow
def test_a_trial_that_samples_trains_compiled_and_says_that_torch_scores(monkeypatch):
    monkeypatch.delattr(TorchEngine, "train")
    whole, sampled = (sweep.run_sequence(SAMPLED | {"sample_above": n}) for n in (0, 100))
    assert whole.engine == sampled.engine == "compiled"
    assert "torch scores" in sampled.engine_reason and "torch" not in whole.engine_reason
