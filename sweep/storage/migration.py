"""Reads what folders of earlier formats left unsaid: their defaults, and the meaning of their ids.

Up to format 4, an id left out every field that had its default. Such a trial keeps its id, and
`former_ids` finds it for the settings that it really ran with.
"""

import tomllib
from collections.abc import Iterable
from importlib import resources
from typing import Any

from cgl.settings import Settings
from cgl.settings.declaration import Declaration, Values
from cgl.settings.identity import BEHAVIOUR, digest

#: The first format whose manifest records its defaults, and whose ids cover them.
RECORDS_DEFAULTS = 5
_FIRST: dict[str, Any] = tomllib.loads(
    resources.files("sweep.storage").joinpath("first_defaults.toml").read_text(encoding="utf-8")
)
#: What each built-in field was in a trial that is older than the field.
FIRST_DEFAULTS: Values = _FIRST["fields"]
_RENAMED_VERSIONS = {"benchmark": "benchmark phishing", "nodes": "benchmark nodes"}


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """The content of a stored manifest, with all that the current format has."""
    version, grid = manifest["format_version"], manifest["grid"]
    if version == 1:  # it had one network of transactions
        names = {"name": "data", "counts": "data_counts", "fingerprint": "data_fingerprint"}
        entry = {new: manifest[old] for new, old in names.items()}
        entry |= {"synthetic": manifest["synthetic"], "classes": ["normal", "phishing"]}
        manifest["datasets"] = {"": entry}
    if version < RECORDS_DEFAULTS:
        versions = manifest["behaviour"].items()
        manifest["behaviour"] = {_RENAMED_VERSIONS.get(name, name): n for name, n in versions}
        grid["field_defaults"] = _defaults_then(grid)
    grid["field_defaults"]["values"] = FIRST_DEFAULTS | grid["field_defaults"]["values"]
    return manifest


def _defaults_then(grid: dict[str, Any]) -> dict[str, Any]:
    benchmark = grid["fixed"].get("benchmark", FIRST_DEFAULTS["benchmark"])
    of_subgraphs = [FIRST_DEFAULTS["benchmark"]]
    of_subgraphs += [
        p["name"] for p in grid.get("plugins", []) if p.get("sample_kind") == "subgraph"
    ]
    values = dict(_FIRST["benchmarks"].get(benchmark, {}))
    if benchmark not in of_subgraphs:
        values |= _FIRST["on_nodes"]
    return {"values": values, "presets": _FIRST["presets"].get(benchmark, {})}


def fault_before_format_5(settings: Settings) -> str:
    """What was wrong with such a trial up to format 4, or nothing. It needs no plug-in's code."""
    strategy, scope = settings.strategy.declared, settings.scope
    if "kar_balance" in settings.strategy.active and settings.benchmark.balanced:
        return "dropped the benchmark's class weights"
    sees_samples_again = scope.centres != "new" or (
        "train_nodes" in settings.benchmark.values and scope.train_nodes != "new"
    )
    if sees_samples_again and _draws_from_a_reservoir(strategy, settings.strategy.values):
        return "favoured, in its memory, the samples that were offered more than once"
    return ""


def _draws_from_a_reservoir(strategy: Declaration, values: Values) -> bool:
    if strategy.is_plugin:
        return "memory_budget" in values
    with_a_budget = ["gem"] if values.get("memory_budget", -1) >= 0 else []
    return strategy.name in ("replay", "ssm", "derpp", "pignn", *with_a_budget)


def former_ids(fingerprint: str, settings: Settings, seed: int) -> tuple[str, str]:
    """The dataset's key and the trial's id that these settled settings had up to format 4.

    The id is empty if the trial then gave another result than it gives now.
    """
    benchmark, strategy, plugins = settings.benchmark, settings.strategy.declared, settings.plugins
    shaping = {"benchmark", "reader", *benchmark.values} - set(benchmark.declared.training_fields)
    if not benchmark.declared.is_plugin:
        shaping -= settings.schema.taken_by_plugins
    centres = [] if benchmark.samples_are_nodes else [strategy.centres]
    changed = _not_at_default(settings, shaping)
    key = digest(fingerprint, changed, *centres, seed, benchmark.declared.version)

    code = _code_of(strategy)
    if fault_before_format_5(settings) or b"Reservoir" in code:
        return key, ""
    gnn = plugins["gnn"].version if "gnn" in plugins else BEHAVIOUR[settings.model.gnn]
    versions = [BEHAVIOUR["sequence"], gnn, BEHAVIOUR[settings.training.engine], strategy.version]
    versions += [plugins["reader"].version] if "reader" in plugins else []
    changed = _not_at_default(settings, settings.flat)
    return key, digest(key, changed, versions, *_corrections(settings, code))


def _not_at_default(settings: Settings, names: Iterable[str]) -> Values:
    schema, found = settings.schema, {}
    for name in set(names) - {"dataset", *settings.benchmark.declared.shorthands}:
        is_built_in = name in FIRST_DEFAULTS and name not in schema.taken_by_plugins
        default = FIRST_DEFAULTS[name] if is_built_in else schema.fields[name].default
        if settings.active.get(name, default) != default:
            found[name] = settings.active[name]
    return found


def _code_of(strategy: Declaration) -> bytes:
    if not strategy.is_plugin:
        return b""
    from cgl.plugins.loading import bundle_of  # imports torch

    return b"\n".join(bundle_of(strategy).files.values())


def _corrections(settings: Settings, code: bytes) -> list[str]:
    """Format 4 put these names into the ids of the trials whose results it had corrected."""
    model, compiled = settings.model, settings.training.engine == "compiled"
    hooks = settings.strategy.declared.hooks if code else []
    terms = ["SoftTargets", "Pull"] if "lesson" in hooks else []
    terms = [each for each in terms if each.encode() in code] or terms
    on_nodes = settings.benchmark.samples_are_nodes
    applies = {
        "soft targets": "SoftTargets" in terms and (compiled or on_nodes),
        "pull on statistics": "Pull" in terms and compiled and model.gnn == "gin",
        "selection order": "select" in hooks and ("lesson" in hooks or "remember" in hooks),
        "dropout masks": compiled and model.dropout > 0 and (model.width - 1) % 32 < 16,
    }
    return [name for name, does in applies.items() if does]
