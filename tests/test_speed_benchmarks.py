"""The yardsticks of the speed benchmarks. Nothing here is timed."""

import pytest

from cgl.learners.gnn.models import build_model
from cgl.settings import parse_settings
from scripts.benchmark import stock
from scripts.benchmark.contest import exported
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
