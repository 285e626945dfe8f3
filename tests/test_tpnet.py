"""TPNet, on synthetic events: its walks, what its inputs may know, its network and its learning."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

import sweep
from cgl.api.part import VisibleFields
from cgl.benchmarks.links.benchmark import LinkBenchmark
from cgl.benchmarks.links.stages import timeline_of
from cgl.benchmarks.links.synthetic import synthetic_edges
from cgl.io.edge_lists import EdgeList
from cgl.settings import parse_settings
from cgl.tasks.link import history_batches
from cgl.tasks.link.models import TPNetFields
from cgl.tasks.link.models.tpnet import TPNet
from cgl.tasks.link.models.walk_projections import WalkProjections
from cgl.tasks.link.samples import PairSamples
from cgl.training.loop import StageSequence

NODES, EVENTS, DECAY, BATCH = 9, 60, 0.05, 7
SMALL = {"width": 8, "tpnet_neighbours": 4, "tpnet_dim": 16, "tpnet_batch": BATCH}
LEARNING = {"benchmark": "links", "strategy": "naive", "gnn": "tpnet", "epochs": 4} | SMALL
LEARNING |= {"negatives_per_target": 2, "batch_size": 64, "tpnet_dim": 64}


def events(seed):
    """With ties, repeats, self-loops and features. Nodes arrive in the order of their numbers."""
    random = np.random.default_rng(seed)
    ends = random.integers(NODES, size=(2, EVENTS))
    ends[:, :NODES] = np.arange(NODES)
    time = 100.0 + np.sort(random.integers(40, size=EVENTS))
    x, edge_x = (random.random((rows, 2), np.float32) for rows in (NODES, EVENTS))
    return EdgeList(np.arange(NODES).astype(str), ends, time, x, edge_x=edge_x)


def pairs_of(data, times):
    line = timeline_of(data, np.array([0, EVENTS]), auto_scale=False)
    ends = np.random.default_rng(0).integers(NODES, size=(2, len(times)))
    samples = replace(PairSamples.of(line, ends, 2, 1), times=np.asarray(times, float))
    return lambda chosen=slice(None): samples.pairs(np.arange(len(times))[chosen])


def model_of(pairs, **fields):
    torch.manual_seed(0)
    values = TPNetFields().model_dump() | SMALL | {"layers": 2, "dropout": 0, "tpnet_decay": DECAY}
    return TPNet(VisibleFields(values | fields), pairs([0]))


def dense_walks(data, moment):
    """[lengths, nodes, nodes], with each batch as one adjacency matrix."""
    count = np.sum(data.time < moment) // BATCH * BATCH
    walks = np.stack([np.eye(NODES), *np.zeros((3, NODES, NODES))])
    for first in range(0, count, BATCH):
        steps = np.zeros((NODES, NODES))
        for row in range(first, first + BATCH):
            steps[tuple(data.ends[:, row])] += np.exp(
                DECAY * (data.time[row] - data.time[count - 1])
            )
        walks[1:] += (steps + steps.T) @ walks[:-1]
    return walks


def dense_products(model, data, moment, first, second):
    """[8, 8], where the node −1 has no walk."""
    vectors = model.walks.of(np.arange(-1, NODES))[:, 0]
    projected = dense_walks(data, moment) @ vectors[1:]
    padding = np.outer([1, 0, 0, 0], vectors[0])
    both = np.vstack([padding if node < 0 else projected[:, node] for node in (first, second)])
    return torch.tensor(np.log1p((both @ both.T).clip(0))).float()


def test_the_projections_are_those_of_dense_counts_of_walks():
    data, times = events(0), [141, 100, 120, 108, 133]
    walks, seen = WalkProjections(16, DECAY, BATCH), []
    for positions in walks.follow(pairs_of(data, times)()):
        found = walks.of(np.arange(NODES)).swapaxes(0, 1)
        for position in positions:
            expected = dense_walks(data, times[position]) @ found[0]
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
            seen.append(position)
    assert sorted(seen) == [*range(len(times))] and found[3].all()


def plain_logit(model, data, source, target, moment):
    """The network as the paper has it, one event at a time and with nothing folded."""

    def relation(first, second):
        products = dense_products(model, data, moment, first, second).ravel()
        return model.walk_encoder.second(model.walk_encoder.first(products).relu())

    def embedding(end):
        own = [
            (other, time, [*data.x[other], *features])
            for (u, v), time, features in zip(data.ends.T, data.time, data.edge_x, strict=True)
            for node, other in [(u, v), (v, u)]
            if node == end and time < moment
        ]
        tokens = []
        for other, time, features in ([(-1, data.time[0], [0] * 4)] * 4 + own)[-4:]:
            angles = model.frequencies * np.log1p(moment - time) + model.phases
            walks = relation(other, source), relation(other, target)
            tokens.append(torch.cat([torch.tensor(features), angles.cos(), *walks]))
        h, gelu = model.project(torch.stack(tokens)), torch.nn.GELU()
        for each in model.mixers:
            h = h + each.token_out(gelu(each.token_in(each.token_norm(h.T)))).T
            h = h + each.channel_out(gelu(each.channel_in(each.channel_norm(h))))
        return h.mean(dim=0)

    return model.decode(torch.cat([embedding(source), embedding(target), relation(source, target)]))


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.05)])
@torch.no_grad()
def test_the_logits_are_those_of_the_plain_network(bfloat16, tolerance):
    pairs = pairs_of(data := events(1), [141, 110, 120, 114, 133])
    model, every = model_of(pairs, tpnet_bfloat16=bfloat16), pairs()
    for each in model.parameters():
        each += 0.1 * torch.randn_like(each)
    found = model(*(torch.tensor(each).float() for each in model.inputs(every)))
    rows = zip(every.sources, every.targets, every.times, strict=True)
    expected = torch.cat([plain_logit(model, data, *row) for row in rows])
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)
    assert expected.max() - expected.min() > 2 * tolerance


@pytest.mark.parametrize("moment", [100, 113, 121, 130])
def test_no_event_from_its_moment_on_changes_an_input(moment):
    data, other = events(2), events(3)
    later = data.time >= moment
    ends = np.where(later, other.ends, data.ends)
    changed = replace(data, ends=ends, time=data.time + later, edge_x=data.edge_x + later[:, None])
    streams = [pairs_of(each, [moment] * 20 + [150]) for each in (data, changed)]
    model = model_of(streams[0])
    for first, second in zip(*(model.inputs(each()) for each in streams), strict=True):
        np.testing.assert_array_equal(first[:-1], second[:-1])
        assert not np.array_equal(first[-1], second[-1])


def test_a_row_depends_on_no_other_pair_and_on_no_earlier_call():
    times = np.random.default_rng(0).integers(100, 142, 12)
    pairs, others = pairs_of(events(4), times), pairs_of(events(5), [110])
    model = model_of(pairs)
    together = copy.deepcopy(model).inputs(pairs())
    for row in range(len(times)):
        if row % 2:
            model.inputs(others())
        for alone, every in zip(model.inputs(pairs([row])), together, strict=True):
            np.testing.assert_array_equal(alone[0], every[row])


def test_an_epoch_whose_inputs_are_not_kept_takes_up_each_event_once(monkeypatch):
    fields = {"benchmark": "links", "strategy": "joint", "gnn": "tpnet", "stages": 4, "epochs": 1}
    settings = parse_settings(fields | SMALL | {"batch_size": 32}).settled()
    dataset = LinkBenchmark(synthetic_edges(40, 300)).build(settings.benchmark.fields, "new", 0)
    added, epochs = [], []
    add, run = WalkProjections._add, history_batches.HistoryEngine._epochs

    def counted(engine, orders, step):
        added.clear()
        trained = []
        yield from run(engine, orders, lambda batch: trained.extend(batch.samples.tolist()))
        assert sorted(trained) == sorted(orders[0])
        epochs.append([*added])

    monkeypatch.setattr(history_batches, "_MOST_KEPT_BYTES", 1)
    monkeypatch.setattr(history_batches.HistoryEngine, "_epochs", counted)
    monkeypatch.setattr(WalkProjections, "_add", lambda w, e: (added.append(e.times[0]), add(w, e)))
    for _ in StageSequence(dataset, settings, 0):
        pass
    assert epochs[-1] and all(len(each) == len(set(each)) for each in epochs)


@pytest.fixture
def stream_file(tmp_path):
    data = synthetic_edges(48, 600)
    np.savetxt(path := tmp_path / "synthetic.txt", np.vstack([data.ends, data.time]).T, "%d")
    return path


def test_it_learns(stream_file):
    trained, untrained = (
        sweep.run_sequence(LEARNING | {"stages": 4, "lr": lr}, stream_file).metrics
        for lr in (0.01, 1e-12)
    )
    assert trained["ROC-AUC"] > 0.8 and trained["MRR"] > 3 * untrained["MRR"]


def test_it_learns_under_the_protocol_of_dyglib(stream_file):
    fields = LEARNING | {"protocol": "dyglib", "events_per_batch": 30, "lr": 0.01}
    found = sweep.run_sequence(fields | {"schedule": "cosine"}, stream_file).metrics
    assert found["ROC-AUC"] > 0.75  # the default model has 0.8 on this stream


def test_the_order_in_which_nodes_will_arrive_changes_no_input():
    data = events(6)
    pairs = pairs_of(data, [data.time[2]] * 2)()
    pairs = replace(pairs, sources=np.array([6, 8]), targets=np.array([7, 5]))
    for each in model_of(pairs_of(data, [100])).inputs(pairs):
        np.testing.assert_array_equal(each[0], each[1])
