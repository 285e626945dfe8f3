"""The yardsticks of the speed benchmarks. Nothing here is timed."""

import pandas as pd
import pytest

from cgl.learners.gnn.models import build_model
from cgl.settings import parse_settings
from scripts.benchmark import peer_dyglib, stock
from scripts.benchmark.contest import exported
from scripts.benchmark.temporal_peers import Peer, epoch_line, race_line, validation_ap
from scripts.benchmark.timing import medians
from scripts.benchmark.training import COMPILED
from scripts.benchmark.trials import Job, timed


def test_the_ways_take_turns_and_each_gets_its_own_median():
    clock = iter([1, 10, 9, 30, 2, 20])
    ways = {name: lambda: {"seconds": next(clock)} for name in "ab"}
    assert medians(ways, rounds=3) == {"a": {"seconds": 2}, "b": {"seconds": 20}}


@pytest.mark.slow
@pytest.mark.parametrize("benchmark", ["phishing", "nodes"])
def test_the_stock_loop_has_our_samples_and_as_many_weights(benchmark, data):
    fields = {"benchmark": benchmark, "strategy": "naive", "stages": 2, "epochs": 1}
    job = Job(fields | {"engine": "torch"}, str(data))
    with exported(job) as folder:
        stages = list(stock.read_stages(folder))
    steps = [1 if "nodes" in each else -(-len(stock.subgraphs(each)) // 32) for each in stages]
    assert timed(job)["steps"] == sum(steps)
    for gnn in COMPILED:
        ours = build_model(parse_settings(fields | {"gnn": gnn}), stages[0]["x"].shape[1], 2)
        sizes = [
            sum(each.numel() for each in model.parameters())
            for model in (ours, stock.StockGNN(gnn, stages[0]))
        ]
        assert sizes[0] == sizes[1], gnn


def test_a_peer_is_charged_its_training_steps_alone(monkeypatch):
    monkeypatch.setattr(
        peer_dyglib.time, "process_time", iter([0, 50, 52, 55, 90, 91, 92]).__next__
    )
    clock = peer_dyglib.Clock(target=90)
    clock.write("The training dataset has 201 interactions")
    clock.step()
    clock.step()
    clock.write("validate average_precision, 0.8999")
    clock.write("new node validate average_precision, 0.99")
    assert (clock.epoch_steps, clock.epochs) == (2, [(5, 89.99)])
    with pytest.raises(peer_dyglib.Stop):
        clock.write("validate average_precision, 0.9000")


def test_a_time_limit_gives_a_bound_and_no_time():
    peer, ours = Peer(250, 25, 10, [(100, 85), (200, 91)], True), [(10, 92), (40, 97)]
    assert race_line(peer, ours, 90) == "200.0 s against our 10.0 s, 20.0× (meets 10×)"
    assert race_line(peer, ours, 92).endswith("at least 25.0× (meets 10×)")
    assert race_line(peer, ours, 95) == (
        "the time limit came first, after 250.0 s of training; ours takes 40.0 s, so at least 6.2× "
        "(says nothing of 10×)"
    )
    assert race_line(peer, ours, 99).endswith("ours does not reach it either")
    assert race_line(peer, [(10, 80)], 90) == "200.0 s, and ours MISSES that AP"
    assert epoch_line(peer) == "100.0 s of CPU time for an epoch; validation AP 85.00, 91.00"
    assert epoch_line(Peer(6, 3, 10, [], True)).startswith("about 20.0 s")


def test_the_validation_ap_is_the_mean_of_its_batches():
    columns = {"scored": [2, 3, 4], "split": ["val", "val", "test"], "score": [1, 0, 0]}
    assert validation_ap(pd.DataFrame(columns | {"negative_score": [0, 1, 1]})) == 75
