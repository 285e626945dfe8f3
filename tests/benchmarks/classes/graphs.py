"""Small synthetic graphs for the class-incremental benchmark."""

from cgl.benchmarks.classes.benchmark import ClassBenchmark
from cgl.io.static.synthetic import synthetic_graph
from cgl.settings import parse_settings
from cgl.training.loop import run_sequence

BASE = {"benchmark": "classes", "epochs": 4, "lr": 0.02, "width": 8, "heads": 2}
BASE |= {"importance_nodes": 4, "ccc_epochs": 2, "cat_steps": 3, "cat_width": 16}
BASE |= {"tpp_pretraining": 2}
BASE |= {"headless": False, "dropout": 0.5, "weight_decay": 0}


def small_graph(**sizes):
    return synthetic_graph(**{"nodes": 300, "edges": 700, "features": 12, "classes": 6} | sizes)


def settings(**fields):
    return parse_settings(BASE | fields)


def build(data=None, seed=0, **fields):
    return ClassBenchmark(data or small_graph()).build(
        settings(**fields).benchmark.fields, "new", seed
    )


def run(data=None, seed=0, **fields):
    return run_sequence(build(data, seed, **fields), settings(**fields), seed)
