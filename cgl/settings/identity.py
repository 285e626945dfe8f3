"""Ids of stage datasets and trials: hashes of the data, the settings and the code's behaviour.

An id covers the name and version of each part, and the value of every field that bears on the
result, whether or not a grid names it. So a default can change without any id changing its meaning.

It also covers the content of the data, the seed, the engine and whether the trial runs on a GPU.
For a plug-in, a hash of its code takes the place of the version.
"""

import hashlib
import json

from cgl import gnns
from cgl.settings.declaration import Declaration, Values
from cgl.settings.parts import PartSettings
from cgl.settings.schema import Schema
from cgl.settings.trial import Settings

# A change that alters a part's results raises its number here, so that stored trials of the old
# behaviour are never reused. A strategy, a benchmark or a GNN has its number on its class.
BEHAVIOUR = {
    "sequence": 1,
    "torch": 2,
    "graphed": 2,
    "compiled": 4,
    "plug-ins": 2,  # how users' strategies, models and benchmarks are run
}
#: The version of `torch` that the other engines' own numbers stand for.
_TORCH_INCLUDED = 2


def behaviour(schema: Schema) -> dict[str, int]:
    """The version of every part. A plug-in's is a hash of its code."""
    of_gnns = {name: gnn.behaviour_version for name, gnn in gnns.known().items()}
    return (
        BEHAVIOUR
        | of_gnns
        | {
            f"benchmark {name}" if kind == "benchmark" else name: part.version + _raised(part)
            for (kind, name), part in schema.parts.items()
        }
    )


def dataset_key(fingerprint: str, settings: Settings, seed: int) -> str:
    """Names a stage dataset. Strategies that train on the same samples share one."""
    benchmark = settings.benchmark
    shaping = _described(benchmark, without=benchmark.declared.training_fields)
    # Nodes and pairs are chosen as a trial runs, while subgraphs are cut beforehand.
    centres = None if benchmark.task.shares_graph else settings.strategy.declared.centres
    return digest(fingerprint, shaping, centres, seed)


def trial_id(fingerprint: str, settings: Settings, seed: int) -> str:
    """Names a trial, whose settings must be settled."""
    key = dataset_key(fingerprint, settings, seed)
    return digest(key, description(settings), *further_versions(settings))


def further_versions(settings: Settings) -> list[tuple[int, int]]:
    """Those of how plug-ins are run and of `torch`, unless both are as they first were."""
    raised = (
        sum(_raised(each.declared) for each in settings.declared_parts),
        torch_changes(settings),
    )
    return [raised] if any(raised) else []


def description(settings: Settings) -> Values:
    """All of the settings that an id covers. It is equal for two that give the same result."""
    parts: Values = {part.declared.kind: _described(part) for part in settings.declared_parts}
    if settings.learner:
        parts |= {
            "strategy": _described(settings.strategy),
            "learner": _described(settings.learner),
        }
    if not settings.has_gnn:
        return parts | {"training": [BEHAVIOUR["sequence"]]}
    engine = settings.training.engine
    return parts | {
        "model": [gnn_version(settings), settings.active_model],
        "training": [BEHAVIOUR["sequence"], BEHAVIOUR.get(engine), settings.active_training],
        "on_gpu": settings.on_gpu,
    }


def torch_changes(settings: Settings) -> int:
    """How many versions of `torch` its engine's own version leaves out.

    The other engines hand work to `torch`, such as importances, embeddings and sampled scoring.
    """
    if settings.engine in (None, "torch"):
        return 0
    return max(BEHAVIOUR["torch"] - _TORCH_INCLUDED, 0)


def gnn_version(settings: Settings) -> int | None:
    """That of a built-in GNN. A plug-in has its own among the declared parts."""
    return settings.gnn.behaviour_version if settings.gnn else None


def digest(*parts: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _raised(part: Declaration) -> int:
    """How often the product has changed the results of a plug-in whose code has stayed the same."""
    return BEHAVIOUR["plug-ins"] - 1 if part.is_plugin and part.kind != "reader" else 0


def _described(part: PartSettings, without: list[str] | None = None) -> list[object]:
    left_out = {*part.declared.shorthands, *(without or ())}
    fields = {name: value for name, value in part.active.items() if name not in left_out}
    return [part.name, part.declared.version, fields]
