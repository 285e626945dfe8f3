"""Small streams, and the same graphs in networkx."""

import networkx as nx
import numpy as np
from hypothesis import strategies as st

from cgl.api.backend import using
from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.io.stream import NEVER, Stream
from cgl.io.streams.synthetic import synthetic_stream
from cgl.learners.base import selected
from cgl.learners.gnn.backend import GNNBackend
from cgl.settings import parse_settings
from cgl.training.loop import context_of, run_sequence

STEPS = 4
BASE = {"benchmark": "nodes", "stages": STEPS, "epochs": 4, "lr": 0.02, "width": 8, "heads": 2}
BASE |= {"importance_nodes": 4, "ccc_epochs": 2, "ccc_width": 8, "ccc_edge_threshold": 0.5}
BASE |= {"cat_steps": 2, "cat_width": 8, "tpp_pretraining": 2}


def settings(**fields):
    return parse_settings(BASE | fields)


def small_stream(**sizes):
    return synthetic_stream(
        **{"nodes": 240, "edges": 300, "features": 12, "classes": 3, "steps": STEPS} | sizes
    )


def build(data=None, seed=0, **fields):
    return NodeBenchmark(data or small_stream()).build(
        settings(**fields).benchmark.fields, "new", seed
    )


def run(data=None, seed=0, **fields):
    return run_sequence(build(data, seed, **fields), settings(**fields), seed)


def same(one, other):
    return one.state.keys() == other.state.keys() and all(
        np.array_equal(one.state[name], other.state[name]) for name in one.state
    )


def selections(**fields):
    """For each stage: the strategy and what it selects, under weights that have been trained."""
    chosen, dataset = settings(**fields).settled(), build()
    strategy = chosen.make(chosen.strategy)
    backend, step = GNNBackend(dataset, chosen, strategy, "cpu"), None
    state = run(strategy="naive").state
    for stage in range(1, len(dataset) + 1):
        context = context_of(dataset, chosen, 0, stage, step)
        strategy.stage_context, context.state, step = context, state, context.step
        with using(backend):
            yield strategy, selected(strategy, context)


@st.composite
def changing_graphs(draw):
    """A stream, and its snapshots as networkx builds them from the same events."""
    moment = st.integers(0, STEPS - 1)
    life = st.tuples(moment, st.integers(1, 2 * STEPS)).map(
        lambda each: (each[0], sum(each) if sum(each) < STEPS else NEVER)
    )
    lives = [(0, NEVER), *draw(st.lists(life, min_size=2, max_size=14))]
    node = st.integers(0, len(lives) - 1)
    edges = [
        (u, v, added, removed)
        for u, v, (added, removed) in draw(st.lists(st.tuples(node, node, life), max_size=40))
        if all(lives[end][0] <= added < lives[end][1] for end in (u, v))
    ]
    snapshots, graph = [], nx.MultiGraph()
    for now in range(STEPS):
        graph.add_nodes_from(str(n) for n, each in enumerate(lives) if each[0] == now)
        for key, (u, v, added, removed) in enumerate(edges):
            if added == now and u != v:
                graph.add_edge(str(u), str(v), key)
            if removed == now and graph.has_edge(str(u), str(v), key):
                graph.remove_edge(str(u), str(v), key)
        graph.remove_nodes_from([str(n) for n, each in enumerate(lives) if each[1] == now])
        snapshots.append(nx.Graph(graph))
    ids = np.arange(len(lives))
    links = np.array(edges, np.int64).reshape(-1, 4).T
    return Stream.of(ids, ids % 2, None, None, np.array(lives).T, links, STEPS), snapshots
