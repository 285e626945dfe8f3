"""Every strategy × benchmark × engine on small synthetic data, through the public API alone.

`python -m tests.safety_net.cases` records the cases that `recorded.json` lacks. Delete a case from
that file only when its result changes on purpose. The recorded ids are those of format 4.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

import sweep
from sweep import api
from sweep.config.grid import Grid
from sweep.storage.manifest import hardware, versions
from sweep.storage.migration import former_ids
from tests.commands import small_network, write_files

HERE = Path(__file__).parent
RECORDED = HERE / "recorded.json"
COMMON = ["naive", "ewc", "lwf", "mas", "twp", "kar", "retraining", "mixed"]
ON_NODES = [*COMMON, "gem", "ergnn", "continualgnn", "ccc", "majority", "no_graph", "penalised"]
PHISHING = {"protocol": "paper", "stages": 3, "epochs": 2, "batch_size": 16, "features": "log"}
NODES = {"benchmark": "nodes", "stages": 3, "epochs": 3, "lr": 0.02, "width": 8, "heads": 2}
NODES |= {
    "engine": "torch",
    "auto_scale": False,
    "importance_nodes": 128,
    "ccc_epochs": 2,
    "gem.memory_budget": 9,
    "ergnn.memory_budget": 9,
}
QUICK = {"importance_nodes": 4}


def _cases():
    for engine in ("compiled", "torch", "graphed"):
        for strategy in COMMON:
            yield PHISHING | {"strategy": strategy, "engine": engine}
        for gnn in ("gat", "gatv2", "gin"):
            yield PHISHING | {"strategy": "twp", "engine": engine, "gnn": gnn, "heads": 2}
    for strategy in ("gem", "majority", "no_graph", "penalised"):
        yield PHISHING | {"strategy": strategy}
    yield PHISHING | {"strategy": "twp", "gnn": "sage", "twp_beta": 0.1, "importance": "batch"}
    yield PHISHING | {"strategy": "ewc", "gnn": "pooled"}
    for strategy in ("kar", "retraining", "no_graph"):
        yield PHISHING | {"strategy": strategy, "protocol": "strict", "edges": "drop", "hops": 2}
    yield PHISHING | {"best_epoch": True, "clip_norm": 1, "weight_decay": 0.01}
    for strategy in ON_NODES:
        yield NODES | {"strategy": strategy} | (QUICK if strategy in ("ewc", "mas", "twp") else {})
    for gnn in ("gat", "gatv2", "gin", "sage"):
        yield NODES | QUICK | {"strategy": "twp", "gnn": gnn}
    for strategy in ("twp", "ergnn", "continualgnn", "ccc"):
        yield NODES | QUICK | {"strategy": strategy, "dataset": "sparse", "train_nodes": "region"}
    yield NODES | {"strategy": "naive", "dataset": "sparse", "gnn": "gatv2"}
    yield NODES | {"strategy": "kar", "kar_balance": "cut", "best_epoch": True, "standardise": True}
    yield NODES | {
        "strategy": "continualgnn",
        "continualgnn_detect": "simple",
        "continualgnn_alpha": 3,
    }
    yield NODES | {"strategy": "ergnn", "ergnn_sampler": "mf", "train_nodes": "new"}
    yield NODES | {"strategy": "ccc", "ccc_history": "all", "ccc_condenser": "random"}
    yield NODES | {"strategy": "mas", "importance": "batch"}
    for gnn in ("gcn", "gat", "gatv2", "gin", "sage"):
        yield NODES | QUICK | {"strategy": "twp", "gnn": gnn, "engine": "compiled"}
    for strategy in ("lwf", "ccc"):
        yield NODES | {"strategy": strategy, "dataset": "sparse", "engine": "compiled"}
    yield PHISHING | {"strategy": "twp", "gnn": "sage", "engine": "compiled"}


def _name(fields):
    base = NODES if "benchmark" in fields else PHISHING
    own = [f"{name}={value}" for name, value in fields.items() if base.get(name) != value]
    return ",".join([fields.get("benchmark", "phishing"), *own])


CASES = {_name(fields): fields for fields in _cases()}


def write_data(folder):
    """A network of transactions, and a stream with dense and with sparse features."""
    (folder / "network").mkdir()
    write_files(small_network(), folder / "network")
    rng = np.random.default_rng(0)
    y, time, ends = (
        rng.integers(3, size=240),
        np.arange(240) // 80,
        rng.integers(240, size=(2, 300)),
    )
    x = rng.normal(size=(240, 12)) + np.eye(12)[y]
    for name, features in (("dense", x), ("sparse", x * (x > 1.7))):
        columns = {
            "x": features,
            "y": y,
            "node_time": time,
            "edge_index": ends,
            "edge_time": time[ends].max(0),
        }
        sweep.save_stream(Data(**{k: torch.tensor(v) for k, v in columns.items()}), folder / name)
    return folder


def machine():
    """Rounding, and so the last bits of a prediction, depend on these."""
    return {"cpu": hardware()["cpu"]} | versions()


def result(fields, folder):
    fields = dict(fields)
    data = fields.pop("dataset", "dense" if "benchmark" in fields else "network")
    found = sweep.run_sequence(fields, folder / data, plugins=HERE / "older_plugins.py")
    grid = Grid.parse({"fixed": fields, "plugins": api._declared(HERE / "older_plugins.py")})
    trial, _ = api._planned(grid, folder / data, 0)
    _, former_id = former_ids(trial.fingerprint, trial.settings, trial.seed)
    rows = found.predictions.assign(trial=former_id)
    return {
        "trial": former_id,
        "weights": hashlib.sha256(repr(list(found.weights)).encode()).hexdigest()[:12],
        "rows": len(rows),
        "scores": rows["score"].tail(8).round(4).tolist(),
        "exactly": hashlib.sha256(rows.to_csv().encode()).hexdigest()[:16],
    }


if __name__ == "__main__":
    stored = json.loads(RECORDED.read_text()) if RECORDED.exists() else {"machine": machine()}
    with tempfile.TemporaryDirectory() as home:
        folder = write_data(Path(home))
        added = {n: result(fields, folder) for n, fields in CASES.items() if n not in stored}
    if machine() != stored["machine"]:  # its last bits would not be those of the recorded machine
        for each in added.values():
            del each["exactly"]
    stored |= added
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in stored.items())
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
