"""Stages, subgraphs and features, done again the slow way from the transaction table."""

import networkx as nx
import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.benchmarks.phishing.fields import PhishingFields
from cgl.benchmarks.phishing.summary import summarise
from cgl.io.transactions.network import TransactionNetwork
from cgl.settings import parse_settings
from tests.benchmarks.phishing.networks import random_tables

STAGES = 3
seeds = st.integers(0, 10_000)


def staged(transactions, labels):
    """The table with each row's stage, and the stage in which each account is new."""
    first = {}
    for sender, receiver, time, _ in transactions.sort_values("timestamp").to_numpy():
        first.setdefault(sender, time)
        first.setdefault(receiver, time)
    arrivals = sorted(first[name] for name in labels.index[labels == 1] if name in first)
    size, larger = divmod(len(arrivals), STAGES)
    starts = [arrivals[i * size + min(i, larger)] for i in range(1, STAGES)]

    def stage(time):
        return sum(time >= start for start in starts)

    origin = {name: stage(time) for name, time in first.items()}
    return transactions.assign(stage=transactions["timestamp"].map(stage)), origin


def merged_graph(table, origin, settings, stages):
    graph = nx.DiGraph()
    graph.add_nodes_from(origin)
    for sender, receiver, _, value, stage in table[table["stage"].isin(stages)].to_numpy():
        new_ends = (origin[sender] == stage) + (origin[receiver] == stage)
        if settings.edges == "keep" or new_ends == 2 or not (new_ends or settings.drop_old_to_old):
            old = graph.get_edge_data(sender, receiver, {"amount": 0, "count": 0})
            graph.add_edge(sender, receiver, amount=old["amount"] + value, count=old["count"] + 1)
    return graph


def features(graph, node, labels, settings):
    counted = "count" if settings.degrees == "transactions" else None
    numbers = [len(set(nx.all_neighbors(graph, node)))]
    for weight in (counted, "amount"):
        numbers += [way(node, weight) for way in (graph.in_degree, graph.out_degree, graph.degree)]
    numbers = np.log1p(numbers) if settings.features == "log" else numbers
    return [settings.label_feature and labels.get(node) == 1, *numbers]


@given(
    seeds,
    st.sampled_from(["new", "reappearing", "all"]),
    st.fixed_dictionaries(
        {
            "protocol": st.sampled_from(["paper", "strict"]),
            "heldout": st.sampled_from(["own", "shared"]),
            "edges": st.sampled_from(["keep", "drop"]),
            "drop_old_to_old": st.booleans(),
            "degrees": st.sampled_from(["edges", "transactions"]),
            "hops": st.sampled_from([1, 1, 2]),
        }
    ),
)
def test_samples_and_features(seed, centres, fields):
    transactions, labels = random_tables(seed)
    settings = parse_settings(fields | {"stages": STAGES, "max_neighbours": 1000}).benchmark.fields
    dataset = PhishingBenchmark(TransactionNetwork.from_tables(transactions, labels)).build(
        settings, centres, 0
    )
    table, origin = staged(transactions, labels)
    for stage, splits in enumerate(dataset.stages):
        for split, graphs in splits.items():
            whole = centres != "new" or settings.train_graph == "accumulated"
            whole |= split != "train" and settings.heldout == "shared"
            graph = merged_graph(table, origin, settings, range(0 if whole else stage, stage + 1))
            for i, centre in enumerate(graphs.names):
                inner = nx.ego_graph(graph, centre, settings.hops - 1, undirected=True)
                edges = {*graph.in_edges(inner), *graph.out_edges(inner)}
                nodes = sorted({centre}.union(*edges))
                first, stop = graphs.node_ptr[i : i + 2]
                ours = graphs.edges[:, graphs.edge_ptr[i] : graphs.edge_ptr[i + 1]] - first
                assert sorted((nodes[a], nodes[b]) for a, b in ours.T) == sorted(edges)
                expected = [features(graph, node, labels, settings) for node in nodes]
                np.testing.assert_allclose(graphs.x[first:stop], expected, rtol=1e-6)
                assert nodes[graphs.centre[i] - first] == centre
                assert graphs.y[i] == (labels.get(centre) == 1)


@given(seeds)
def test_summary(seed):
    transactions, labels = random_tables(seed)
    island = pd.DataFrame([["x", "y", 5, 1.0]], columns=transactions.columns)
    transactions = pd.concat([transactions, island])
    benchmark = PhishingBenchmark(TransactionNetwork.from_tables(transactions, labels))
    found = summarise(benchmark, PhishingFields(stages=STAGES))
    table, origin = staged(transactions, labels)
    assert found["stage_transactions"] == table.groupby("stage").size().tolist()
    for i, rows in table.groupby("stage"):
        active = [origin[name] for name in {*rows["from"], *rows["to"]} if labels.get(name) == 1]
        assert [row[i] for row in found["reappearing"]] == [active.count(j) for j in range(STAGES)]
    graph = nx.from_pandas_edgelist(transactions, "from", "to", create_using=nx.MultiDiGraph)
    largest = graph.subgraph(max(nx.weakly_connected_components(graph), key=len))
    assert found["components"] == nx.number_weakly_connected_components(graph) > 1
    assert found["largest_component"]["accounts"] == len(largest)
    assert found["largest_component"]["transactions"] == largest.number_of_edges()


@given(seeds)
def test_the_cap_on_neighbours_holds(seed):
    benchmark = PhishingBenchmark(TransactionNetwork.from_tables(*random_tables(seed)))
    settings = PhishingFields(stages=STAGES, hops=2, max_neighbours=2)
    sizes = np.diff(benchmark.build(settings, "all", 0).stages[-1]["train"].node_ptr)
    assert 3 < sizes.max() <= 1 + 2 + 4


def test_stages_of_equal_duration():
    transactions, labels = random_tables(0)
    benchmark = PhishingBenchmark(TransactionNetwork.from_tables(transactions, labels))
    found = summarise(benchmark, PhishingFields(stages=4, partition="time"))
    assert found["stage_transactions"] == np.histogram(transactions["timestamp"], 4)[0].tolist()
