"""Ids of stage datasets and trials: hashes of the data, the settings and the code's behaviour.

Only fields that bear on the result and differ from their default are hashed, so a new field whose
default keeps the old behaviour changes no id.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from cgl.settings import BenchmarkSettings, Settings

# A change that alters a part's results raises its number here (a strategy's is on its class),
# so that stored trials of the old behaviour are never reused.
BEHAVIOUR = {
    "benchmark": 1,  # the phishing one
    "nodes": 1,
    "sequence": 1,
    "gcn": 1,
    "gat": 1,
    "gatv2": 1,
    "gin": 1,
    "sage": 1,
    "torch": 1,
    "graphed": 1,
    "compiled": 2,
    "none": 1,  # the GNN and the engine of a reference row
    "sklearn": 1,
}


def behaviour(kind: type[Settings]) -> dict[str, int]:
    """The version of every part. A plug-in's is a hash of its code."""
    parts: dict[str, Any] = {**kind.methods, **kind.plugins}
    return BEHAVIOUR | {name: each.version for name, each in parts.items()}


def dataset_key(fingerprint: str, settings: Settings, seed: int) -> str:
    """Names a stage dataset. Strategies that train on the same samples share one."""
    shaping = _changed(settings, BenchmarkSettings.model_fields)
    if settings.benchmark == "nodes":
        return _digest(fingerprint, shaping, seed, BEHAVIOUR["nodes"])
    return _digest(fingerprint, shaping, settings.method.centres, seed, BEHAVIOUR["benchmark"])


def trial_id(fingerprint: str, settings: Settings, seed: int) -> str:
    """Names a trial. `settings.engine` must be settled."""
    known = behaviour(type(settings))
    parts = "sequence", settings.gnn, settings.engine, settings.strategy
    versions = [known[part] for part in parts]
    if settings.reader:  # its data are in the fingerprint, but its defaults are not
        versions.append(known[settings.reader])
    changed = _changed(settings, type(settings).model_fields)
    key = dataset_key(fingerprint, settings, seed)
    return _digest(key, changed, versions, *corrections(settings))


def corrections(settings: Settings) -> list[str]:
    """The corrections that changed this trial's result, and too few others to raise a version."""
    compiled, own = settings.engine == "compiled", settings.plugged().get("strategy")
    hooks, terms = (own.hooks, own.terms) if own else ([], [])
    applies = {
        "soft targets": "SoftTargets" in terms and (compiled or settings.benchmark == "nodes"),
        "pull on statistics": "Pull" in terms and compiled and settings.gnn == "gin",
        "selection order": "select" in hooks and len(hooks) > 1,
        # These widths are padded differently on CPUs with 16 and with 32 lanes.
        "dropout masks": compiled and settings.dropout > 0 and (settings.width - 1) % 32 < 16,
    }
    return [name for name, does in applies.items() if does]


def _changed(settings: Settings, names: Iterable[str]) -> dict[str, Any]:
    # `protocol` acts only through the switches that it presets, and `dataset` through the data.
    bearing = set(names) - settings.idle_fields() - {"protocol", "dataset"}
    return settings.model_dump(include=bearing, exclude_defaults=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
