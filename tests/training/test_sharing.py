"""A trial's result is the same to the bit, whatever other trials have trained for it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import csr_array

from cgl import strategies
from cgl.api.terms import Lesson, LogitTargets, Pull, SoftTargets
from cgl.common.errors import DivergedError
from cgl.engines.interface import Hooks
from cgl.graphs.node_graph import NodeGraph
from cgl.learners.gnn.sharing import SharedTraining, may_share
from cgl.learners.hashing import Hasher
from cgl.plugins.loading import load_named
from cgl.settings import parse_settings, schema_of
from cgl.tasks.node.samples import NodeSamples
from cgl.training.loop import StageSequence
from tests.plugins.test_plugins import plugin
from tests.training.test_resuming import QUICK, dataset_of, example, logits_of

ENGINES = ["torch", pytest.param("compiled", marks=pytest.mark.slow)]


class Store(dict):
    machine, wanted_epochs, hits = "here", (1, 2, 3, 26, 30), 0

    def get(self, key):
        self.hits += key in self
        return super().get(key)

    def put(self, key, trained, likely):
        for each in trained.state.values():
            each.flags.writeable = False  # as in Ray's object store
        self[key] = trained


def settings_of(benchmark="phishing", plugins=(), **fields):
    source, own = example(benchmark)
    values = source.defaults() | own | QUICK | fields | {"benchmark": benchmark}
    return schema_of(plugins).parse(values).settled()


def run(settings, store=None):
    dataset = dataset_of(settings.benchmark.name, settings.strategy.declared.centres)
    return list(StageSequence(dataset, settings, 1, store=store))


def taken_from(store, settings):
    """How many stages it takes from the store. Its results must be those of a trial on its own."""
    before = store.hits
    for shared, alone in zip(run(settings, store), run(settings), strict=True):
        np.testing.assert_array_equal(logits_of(shared), logits_of(alone))
        np.testing.assert_equal(shared.state, alone.state)
        for name in ("losses", "steps", "footprint", "parameters", "optimiser"):
            assert getattr(shared.training, name) == getattr(alone.training, name)
        assert shared.ahead == alone.ahead
    return store.hits - before


@pytest.mark.parametrize("engine", ["torch", pytest.param("auto", marks=pytest.mark.slow)])
def test_every_strategy_has_its_own_result_after_longer_trials(engine):
    store, taken = Store(), {}
    for name in strategies.taking("node"):
        settings = settings_of("nodes", strategy=name, engine=engine)
        if may_share(settings):
            if settings.strategy.declared.restarts or not store:
                run(settings.changed(epochs=3), store)
            taken[name] = taken_from(store, settings)
    assert taken["retraining"] == len(dataset_of("nodes", "all"))
    assert min(taken[name] for name in ("naive", "ewc", "lwf", "kar", "replay")) >= 1


@pytest.mark.parametrize("engine", ENGINES)
def test_strategies_share_the_stages_that_they_train_alike(engine):
    store = Store()
    run(naive := settings_of(strategy="naive", engine=engine), store)
    assert taken_from(store, naive.changed(strategy="ewc")) == 1
    assert taken_from(store, naive.changed(strategy="ewc", ewc_lambda=0)) == 3
    assert taken_from(store, naive.changed(strategy="twp")) == 0  # it doubles the loss


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "fields",
    [
        *({"gnn": gnn, "batch_size": 7, "heads": 2} for gnn in ("gcn", "gat", "gatv2", "gin")),
        {"benchmark": "nodes", "sample_above": 1, "batch_nodes": 20, "fanout": 2},
        {"benchmark": "classes"},
        {"benchmark": "links", "gnn": "gcn"},
    ],
    ids=lambda fields: fields.get("benchmark") or fields["gnn"],
)
def test_a_short_stage_is_the_start_of_a_long_one(engine, fields):
    store, short = Store(), settings_of(strategy="retraining", engine=engine, epochs=1, **fields)
    stages = run(short.changed(epochs=3), store)
    assert taken_from(store, short) == sum(each.training.steps > 0 for each in stages) > 1


@pytest.mark.parametrize("gnn", ["history", "tpnet"])
def test_a_model_of_history_shares_nothing_since_no_key_holds_its_own_fields(gnn):
    assert may_share(settings_of("links", strategy="naive", gnn="gcn"))
    assert not may_share(settings_of("links", strategy="naive", gnn=gnn))


def test_a_short_trial_keeps_the_losses_of_its_own_epochs_and_its_full_seconds():
    store, short = Store(), settings_of("nodes", strategy="retraining", epochs=26)
    run(short.changed(epochs=30), store)
    store.update({key: each._replace(seconds=1000) for key, each in store.items()})
    assert taken_from(store, short) > 1
    assert all(1000 < each.training.seconds < 2000 for each in run(short, store))


@pytest.mark.parametrize(
    ("fields", "again"),
    [({"schedule": "cosine"}, 3), ({"best_epoch": True}, 0), ({"keep_optimiser": True}, 0)],
)
def test_no_start_is_shared_that_depends_on_the_end_or_leaves_more_than_weights(fields, again):
    store, short = Store(), settings_of(strategy="retraining", **fields)
    run(short.changed(epochs=3), store)
    assert taken_from(store, short) == 0
    assert taken_from(store, short) == again


def test_a_hook_within_the_training_always_runs(tmp_path):
    body = "class Mine(Strategy):\n    name = 'mine'\n    def batch_loss(self, batch): return 0.0"
    declared = load_named([str(plugin(tmp_path, body))], tmp_path)
    run(settings_of(strategy="naive"), store := Store())
    assert taken_from(store, settings_of(plugins=declared, strategy="mine")) == 0


def test_a_trial_diverges_as_it_does_alone():
    store, messages = Store(), set()
    settings = settings_of(strategy="naive", optimiser="sgd", lr=1e30, epochs=3)
    for each in (None, store, store):
        with pytest.raises(DivergedError) as error:
            run(settings, each)
        messages.add(str(error.value))
    assert len(messages) == 1


class Echo:
    """An engine that changes no weight."""

    def train(self, state, lesson, orders, seed, watch, hooks):
        self.losses = {}
        for _ in orders if hooks.after_epoch else ():
            hooks.after_epoch(0.0, dict)
        return state


def a_call():
    """Its arguments, and every array in them."""
    numbers = []

    def some(*shape, kind=float):
        numbers.append(np.ones(shape, kind))
        return numbers[-1]

    adjacency = csr_array(np.ones((3, 3)))
    numbers += [adjacency.data, adjacency.indices, adjacency.indptr]
    samples = NodeSamples(NodeGraph(some(3, 2), adjacency), some(3, kind=int), some(3), some(3))
    lesson = Lesson(
        SoftTargets(some(3, 2), 2.0, 1.0),
        Pull({"w": some(2)}, {"w": some(2)}),
        logit_targets=LogitTargets(some(3, 2), some(3)),
        frozen={"w": some(2, kind=np.uint8)},
    )
    call = {"content": [samples], "state": {"w": some(2)}, "lesson": lesson}
    return call | {"orders": some(2, 3, kind=int), "seed": 0, "hooks": Hooks()}, numbers


def is_found(store, call, task="cpu", **fields):
    settings, before = parse_settings({"engine": "torch"} | fields).settled(), store.hits
    SharedTraining(store, settings, task).train(Echo(), **call)
    return store.hits > before


@given(st.integers(0, 10), st.integers(1, 100))
def test_a_change_of_any_number_is_another_training(place, change):
    store, (call, numbers) = Store(), a_call()
    assert not is_found(store, call)
    assert is_found(store, a_call()[0])
    for array in numbers:
        array.flat[place % array.size] += change
        assert not is_found(store, call)


def test_a_change_of_anything_else_is_another_training():
    store, (call, _) = Store(), a_call()
    is_found(store, call)
    lesson, soft = call["lesson"], call["lesson"].soft_targets
    lessons = [replace(lesson, gradient_l1=1.0), replace(lesson, pull=None)]
    for change in ({"temperature": 3.0}, {"strength": 3.0}, {"by_task": True}):
        lessons.append(replace(lesson, soft_targets=replace(soft, **change)))
    changes = [{"lesson": each} for each in lessons] + [{"seed": 1}, {"content": [len]}]
    for change in [*changes, {"hooks": Hooks(batch_loss=len)}]:
        assert not is_found(store, call | change)
    others = {"lr": 0.1, "dropout": 0.1, "gnn": "sage", "engine": "compiled", "clip_norm": 1}
    for name, value in (others | {"task": "cuda", "optimiser": "sgd", "batch_size": 3}).items():
        assert not is_found(store, call, **{name: value})
    assert is_found(store, call, strategy="lwf")
    store.machine = "elsewhere"
    assert not is_found(store, call)


LEAVES = st.none() | st.integers(0, 11) | st.text("1;", max_size=2)
LEAVES |= arrays(st.sampled_from(["i4", "u4"]), array_shapes(max_side=2), elements=st.just(0))


@given(st.lists(st.recursive(LEAVES, st.lists, max_leaves=3), min_size=8, unique_by=repr))
def test_values_of_the_same_bytes_in_another_form_have_another_hash(values):
    assert len(set(map(Hasher(), values))) == len(values)
