"""A search that spends its budget on a field with no effect would be unfair to that strategy."""

from pathlib import Path

import pytest

import search_spaces
from cgl.benchmarks.graphs.benchmark import GraphBenchmark
from cgl.io.collections.synthetic import synthetic_collection
from cgl.training.loop import run_sequence
from sweep.config.grid_files import load_grid
from sweep.config.space import Range
from tests import small_streams as small
from tests.benchmarks.classes import graphs
from tests.benchmarks.links import streams as links

pytestmark = pytest.mark.slow


def searched():
    """Each strategy's searched fields in each built-in grid, once for each reading of a stream."""
    found = {}
    for path in sorted(Path(search_spaces.__file__).parent.glob("*.toml")):
        for cell in load_grid(path.stem, {}).cells:
            first = next(cell.corners())
            for name, values in cell.space.items():
                reading = first.flat.get("train_nodes") if name.startswith("ccc") else ""
                ends = [values.low, values.high] if isinstance(values, Range) else values
                key = first.benchmark.name, first.strategy.name, name, reading
                found.setdefault(key, pytest.param(first, name, ends, id="-".join(key)))
    return list(found.values())


@pytest.mark.parametrize(("first", "name", "values"), searched())
def test_a_searched_field_changes_the_weights(first, name, values, small_benchmark):
    if name.endswith(".memory_budget"):  # the small data have too few nodes for the grid's budgets
        name, values = "memory_budget", (2, 5)

    def run(value):
        fields = {"stages": 3, "epochs": 4, "lr": 0.02, "ccc_epochs": 2, "importance_nodes": 4}
        fields |= {"cat_steps": 2, "tpp_pretraining": 2, "width": 16}
        fields |= {"search_stages": 2} if first.words.tests_future else {}
        settings = first.changed(**fields | {name: value})
        if first.benchmark.name == "links":
            dataset, _ = links.build(links.table(), stages=3)
        elif first.benchmark.name == "nodes":
            dataset = small.build(stages=3)
        elif first.benchmark.name == "classes":
            dataset = graphs.build(edges=first.flat["edges"])
        elif first.benchmark.name == "graphs":
            whole = GraphBenchmark(synthetic_collection(graphs=120, classes=6, tasks=0))
            dataset = whole.build(settings.benchmark.fields, "new", 0)
        else:
            dataset = small_benchmark.build(
                settings.benchmark.fields, settings.strategy.declared.centres, 0
            )
        return run_sequence(dataset, settings, 0)

    one, other = map(run, (2, 3) if name == "epochs" else (values[0], values[-1]))
    # docs/streams.md says that these trainees all lie within one hop, whatever `ccc_hops` is.
    predictions_only = name == "ccc_hops" and first.flat.get("train_nodes") in ("new", "touched")
    predictions_only |= name == "ridge_alpha" or first.strategy.name.startswith("tpp")
    assert small.same(one, other) == (predictions_only or not first.has_gnn)
    assert not one.scores.equals(other.scores)
