import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from cgl import strategies
from cgl.common.errors import DivergedError
from cgl.common.randomness import subseed
from cgl.settings import parse_settings, schema_of
from cgl.training.loop import run_sequence
from tests.training.other_values import OTHER_VALUES

pytestmark = pytest.mark.slow

BASE = {"protocol": "paper", "stages": 3, "epochs": 3, "batch_size": 8, "features": "log"}
OWN_FIELDS = [
    (name, field)
    for name, each in strategies.known().items()
    for field in schema_of().parts["strategy", name].fields
    if name in strategies.taking("subgraph")  # tests/benchmarks/links/ has the rules for pairs
    if not each.needs_shared_graph and field not in schema_of().foreign_fields("phishing")
    if field != "trees_leaves"  # these samples are too few for more than two leaves
]
GNNS = ["gcn", "gat", "gatv2", "gin", "sage"]
BY_GNN = ("ewc", "mas", "twp", "lwf", "gem")  # these take gradients through each GNN's own code


@pytest.fixture
def run(small_benchmark):
    def run(seed=0, **fields):
        settings = parse_settings(BASE | fields)
        centres = settings.strategy.declared.centres
        return run_sequence(
            small_benchmark.build(settings.benchmark.fields, centres, seed), settings, seed
        )

    return run


def same(one, other):
    return all(np.array_equal(one.state[n], other.state.get(n)) for n in one.state)


@pytest.mark.parametrize(
    ("strategy", "field", "gnn"),
    [(*own, gnn) for own in OWN_FIELDS for gnn in (GNNS if own[0] in BY_GNN else GNNS[:1])],
)
def test_every_option_of_a_strategy_changes_the_weights(run, gnn, strategy, field):
    fields = {"strategy": strategy, "gnn": gnn} | (
        {"hops": 2} if strategy.startswith("ssm") else {}
    )
    if field == "memory_per":
        fields["memory_budget"] = 5
    if field == "gem_sampler":
        fields[f"{strategy}.memory_budget"] = 5
    if field == "twp_beta":
        fields["engine"] = "torch"
    usual, other = run(**fields), run(**fields, **{field: OTHER_VALUES.get(field, 5.0)})
    if (
        field == "ridge_alpha" or strategy == "boosted_trees"
    ):  # their classifiers are no part of the weights
        assert not usual.predictions["score"].equals(other.predictions["score"])
    else:
        assert not same(usual, other)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
@pytest.mark.parametrize(
    "off",
    [
        {"strategy": "ewc", "ewc_lambda": 0},
        {"strategy": "twp_formula", "twp_lambda_loss": 0, "twp_lambda_topology": 0},
        {"strategy": "lwf", "lwf_lambda": 0},
    ],
)
def test_a_strategy_at_no_strength_is_naive(run, engine, off):
    assert same(run(engine=engine, **off), run(engine=engine, strategy="naive"))


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_a_seed_repeats_whatever_ran_between(run, engine):
    first, other, again = (run(seed, engine=engine, gnn="gin") for seed in (0, 1, 0))
    assert first.predictions.equals(again.predictions)
    assert not same(first, other)


def test_all_strategies_start_alike_and_then_part(run):
    names = ["naive", "ewc", "lwf", "twp_formula", "kar", "retraining"]
    outcomes = [run(strategy=name).predictions for name in names]
    scores = lambda stage: {tuple(p["score"][p["trained"] == stage]) for p in outcomes}  # noqa: E731
    assert (len(scores(1)), len(scores(3))) == (1, len(names))


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_a_loss_that_stops_being_finite_names_its_stage(run, engine):
    with pytest.raises(DivergedError, match="stage 1"):
        run(engine=engine, lr=1e30)


def test_steps_count_every_batch(run, small_benchmark):
    stages = small_benchmark.build(parse_settings(BASE).benchmark.fields, "reappearing", 0).stages
    assert run().steps == sum(3 * -(-len(stage["train"]) // 8) for stage in stages)


def test_the_references(run, small_benchmark):
    assert run(strategy="majority").predictions["predicted"].nunique() == 1
    last = small_benchmark.build(parse_settings(BASE).benchmark.fields, "all", 0).stages[-1]
    train, test = last["train"], last["test"]
    assert np.array_equal(train.x[train.centre, 0], train.y)  # the centres' own rows
    forest = RandomForestClassifier(random_state=subseed(0, "weights", 3) % 2**32)
    expected = forest.fit(train.x[train.centre], train.y).predict_proba(test.x[test.centre])
    found = run(strategy="no_graph").predictions.query("scored == 3 and split == 'test'")
    np.testing.assert_allclose(found["score"], expected[:, 1], atol=1e-9)
