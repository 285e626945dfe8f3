"""Ids of stage datasets and trials: hashes of the data, the settings and the code's behaviour.

Only fields that bear on the result and differ from their default are hashed, so a new field whose
default keeps the old behaviour changes no id.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from cgl.settings.common import CommonSettings as Settings

# A change that alters a part's results raises its number here, so that stored trials of the old
# behaviour are never reused. A strategy or a benchmark has its number on its class.
BEHAVIOUR = {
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
    return BEHAVIOUR | {
        part.stored_name or f"benchmark {name}" if of == "benchmark" else name: part.version
        for (of, name), part in kind.declared_parts.items()
    }


def dataset_key(fingerprint: str, settings: Settings, seed: int) -> str:
    """Names a stage dataset. Strategies that train on the same samples share one."""
    part = settings.benchmark_part
    names = {"benchmark", "reader", *part.fields} - set(part.training_fields)
    shaping = _changed(settings, names if part.digest else names - settings.shadowed_fields.keys())
    # Nodes are chosen as a trial runs, while subgraphs are cut beforehand.
    centres = [] if settings.samples_are_nodes else [settings.method.centres]
    return _digest(fingerprint, shaping, *centres, seed, part.version)


def trial_id(fingerprint: str, settings: Settings, seed: int) -> str:
    """Names a trial. `settings.engine` must be settled."""
    plugged = settings.plugged()
    gnn = plugged["gnn"].version if "gnn" in plugged else BEHAVIOUR[settings.gnn]
    versions = [BEHAVIOUR["sequence"], gnn, BEHAVIOUR[settings.engine], settings.method.version]
    if "reader" in plugged:  # its data are in the fingerprint, but its defaults are not
        versions.append(plugged["reader"].version)
    changed = _changed(settings, type(settings).model_fields)
    key = dataset_key(fingerprint, settings, seed)
    return _digest(key, changed, versions, *corrections(settings))


def corrections(settings: Settings) -> list[str]:
    """The corrections that changed this trial's result, and too few others to raise a version."""
    compiled, own = settings.engine == "compiled", settings.plugged().get("strategy")
    hooks, terms = (own.hooks, own.terms) if own else ([], [])
    applies = {
        "soft targets": "SoftTargets" in terms and (compiled or settings.samples_are_nodes),
        "pull on statistics": "Pull" in terms and compiled and settings.gnn == "gin",
        "selection order": "select" in hooks and ("lesson" in hooks or "remember" in hooks),
        # These widths are padded differently on CPUs with 16 and with 32 lanes.
        "dropout masks": compiled and settings.dropout > 0 and (settings.width - 1) % 32 < 16,
    }
    return [name for name, does in applies.items() if does]


def _changed(settings: Settings, names: Iterable[str]) -> dict[str, Any]:
    # A preset acts only through the fields that it sets, and `dataset` through the data.
    bearing = set(names) - settings.idle_fields() - {"dataset", *settings.benchmark_part.presets}
    return settings.model_dump(include=bearing, exclude_defaults=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
