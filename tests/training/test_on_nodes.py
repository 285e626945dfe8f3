from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cgl import strategies
from cgl.common.errors import DivergedError, InputError
from cgl.evaluation.metrics import ScoreMatrices, stage_scores
from cgl.io.stream import NEVER, Stream
from cgl.settings import parse_settings, schema_of
from tests.small_streams import STEPS, build, run, same, small_stream
from tests.training.other_values import OTHER_VALUES

pytestmark = pytest.mark.slow

ALL = strategies.taking("node")
BUSY = {f"{name}.memory_budget": 5 for name in ("ergnn", "gem", "gem_all_classes")}
BUSY |= {"continualgnn.memory_budget": 20, "continualgnn_ratio": 0.3}
BUSY |= {"ssm_neighbours": 2}
OWN_FIELDS = [(name, f) for name in ALL for f in schema_of().parts["strategy", name].fields]


@pytest.mark.parametrize(("strategy", "field"), [*OWN_FIELDS, ("naive", "train_nodes")])
def test_every_option_of_a_strategy_changes_the_predictions(strategy, field):
    fields = BUSY | {"strategy": strategy, "epochs": 8}
    fields |= {"memory_budget": 5} if field == "cat_split" else {}
    fields |= {"memory_budget": 5} if field == "memory_per" else {}
    value = (OTHER_VALUES | {"train_nodes": "new"}).get(field, 7.0)
    assert not run(**fields).predictions.equals(run(**fields | {field: value}).predictions)


@pytest.mark.parametrize(
    "off",
    [
        {"strategy": "ccc", "ccc_history": "none"},
        {"strategy": "mas", "mas_lambda": 0},
        {"strategy": "lwf", "lwf_lambda": 0},
        {"strategy": "continualgnn"}
        | {"continualgnn_ratio": 0, "continualgnn_lambda": 0, "memory_budget": 0},
    ],
)
def test_a_strategy_with_all_its_parts_off_is_naive(off):
    assert same(run(**off), run(strategy="naive"))


@pytest.mark.parametrize("strategy", ALL)
def test_scrambling_held_out_labels_changes_no_weight_and_no_prediction(strategy):
    data = small_stream()
    held, label = build(data).part > 0, data.label.copy()
    label[held] = np.random.default_rng(0).permutation(label[held])
    fields = BUSY | {"strategy": strategy, "continualgnn_alpha": 5}
    honest, scrambled = run(data, **fields), run(replace(data, label=label), **fields)
    assert same(honest, scrambled)
    assert honest.predictions["score"].equals(scrambled.predictions["score"])
    assert not honest.predictions["label"].equals(scrambled.predictions["label"])


@pytest.mark.parametrize("features", ["given", "structural"])
@pytest.mark.parametrize("strategy", ALL)
def test_later_snapshots_change_nothing_earlier(strategy, features):
    whole = small_stream()
    whole = whole if features == "given" else replace(whole, x=None)
    known = whole.lives[0] < STEPS - 1
    lives, edges = whole.lives[:, known].copy(), whole.edges[:, whole.edges[2] < STEPS - 1].copy()
    for times in (lives[1], edges[3]):
        times[times >= STEPS - 1] = NEVER
    x = None if whole.x is None else whole.x[known]
    past = Stream(whole.names[known], whole.label[known], whole.classes, None, x, lives, edges, 3)
    short = run(past, stages=3, strategy=strategy, **BUSY).predictions
    long = run(whole, strategy=strategy, **BUSY).predictions.query("trained < @STEPS")
    pd.testing.assert_frame_equal(
        *(each.drop(columns="probabilities") for each in (short, long)), check_exact=True
    )


@pytest.fixture(scope="module")
def awkward():
    """Step 1 has no training node, step 3 is empty, and the class c first appears in step 5."""
    added = np.array([0, 0, 1, 1, 1, 1, 1, 3, 3, 4, 4, 4])
    labels = np.array(["a", "", "a", "b", "a", "b", "", "b", "a", "c", "c", "c"])
    part = np.array([2, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 1])
    ends = np.array([[0, 2, 3, 4, 5, 7, 9, 10], [1, 0, 5, 2, 6, 3, 10, 11]])
    edges = np.vstack([ends, added[ends].max(axis=0), np.full(8, NEVER)])
    lives = np.stack([added, np.where(np.arange(12) == 5, 4, NEVER)])
    x = np.random.default_rng(0).normal(size=(12, 3))
    return Stream.of(np.arange(12), labels, part, x, lives, edges, 5)


@pytest.mark.parametrize("strategy", ALL)
def test_empty_steps_a_late_class_and_a_tiny_history_all_work(awkward, strategy):
    found = run(awkward, stages=5, strategy=strategy, ccc_width=16).predictions
    assert set(found.query("trained == 1")["predicted"]) == {-1}
    assert 2 not in set(found.query("trained < 5")["predicted"])
    assert np.isfinite(found["loss"]).all()
    history = ScoreMatrices.of(stage_scores(found.query("split == 'test'"), balanced=False))
    assert np.isnan(history.accuracy[-1]).tolist() == [False, True, True, True, False]
    assert history.final()["ACC"] == history.accuracy[-1, [0, 4]].mean()


@pytest.mark.parametrize("gnn", ["gcn", "gat", "gatv2", "gin", "sage"])
@pytest.mark.parametrize("strategy", ["twp", "ccc"])
def test_a_seed_repeats_whatever_ran_between(gnn, strategy):
    first, other, again = (run(seed=s, gnn=gnn, strategy=strategy) for s in (0, 1, 0))
    assert same(first, again)
    assert not same(first, other)


@pytest.mark.parametrize("fields", [{"lr": 1e30}, {"strategy": "ccc", "ccc_lr": 1e30}])
def test_divergence_names_its_stage(fields):
    with pytest.raises(DivergedError, match=r"stage \d"):
        run(**fields)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"strategy": "ccc"}, "ccc cannot run on the phishing benchmark: it condenses"),
        ({"strategy": "ergnn"}, "without their edges"),
        ({"strategy": "continualgnn"}, "one shared graph"),
        ({"strategy": "derpp", "engine": "compiled"}, "derpp has a loss of its own"),
        ({"benchmark": "nodes", "engine": "graphed"}, "graphed does not serve nodes"),
    ],
)
def test_a_pairing_that_makes_no_sense_is_refused_with_the_reason(fields, reason):
    with pytest.raises(InputError, match=reason):
        parse_settings(fields)
