"""Small collections of graphs, and the stages that the benchmark makes of them."""

from dataclasses import replace

import numpy as np

from cgl.benchmarks.graphs.benchmark import GraphBenchmark
from cgl.io.collections.synthetic import synthetic_collection
from cgl.settings import parse_settings


def collection(*columns, same=None):
    """Synthetic graphs with these columns of labels, which are named a, b and so on."""
    labels = np.column_stack(columns)
    return replace(
        synthetic_collection(graphs=len(labels), classes=4),
        labels=labels,
        columns=list("abcdefgh"[: len(columns)]),
        classes=[[str(each) for each in range(max(own) + 1)] for own in columns],
        same=np.arange(len(labels)) if same is None else np.asarray(same),
    )


def settings_of(data, **fields):
    return parse_settings({"benchmark": "graphs"} | GraphBenchmark(data).defaults() | fields)


def built(data, seed=0, centres="new", **fields):
    return GraphBenchmark(data).build(settings_of(data, **fields).benchmark.fields, centres, seed)


def summary(data, **fields):
    return GraphBenchmark(data).summary(settings_of(data, **fields).benchmark.fields)
