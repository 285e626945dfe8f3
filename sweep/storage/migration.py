"""Reads what folders of earlier formats left unsaid: their defaults, and the meaning of their ids.

Up to format 4, an id left out every field that had its default. Such a trial keeps its id, and
`former_ids` finds it for the settings that it really ran with.

Formats:
    5: Its searches had no race, and searched no range that a strategy declares. They go on so.
    4: It also lacks the table `metrics`, and the record of its defaults. The package has those.
    3: It also has no rows in `trained`, `forward` and `losses`, and lacks the columns
        `engine_reason`, `nodes_held`, `bytes_held` and `parameters`. Reports show a gap there.
    2: It also lacks plug-ins, and the columns `host` and `processor`.
    1: It also lacks the entry `datasets` in the manifest.
"""

import json
import tomllib
from collections.abc import Iterable
from importlib import resources
from typing import Any

from cgl.benchmarks.links.benchmark import LinkBenchmark
from cgl.settings import Settings
from cgl.settings.declaration import Declaration, Values
from cgl.settings.identity import BEHAVIOUR, digest, gnn_version, torch_changes
from cgl.settings.memories import EACH_ITS_OWN, FORMER_SIZES, MEMORY_DEFAULTS

#: The first format whose manifest records its defaults, and whose ids cover them.
RECORDS_DEFAULTS = 5
_RACES = 6
_FIRST: dict[str, Any] = tomllib.loads(
    resources.files("sweep.storage").joinpath("first_defaults.toml").read_text(encoding="utf-8")
)
#: What each built-in field was in a trial that is older than the field.
FIRST_DEFAULTS: Values = _FIRST["fields"]
#: By the name that it had, a strategy's first form, which stands beside its authors' form.
_KEPT_FORMS = {"gem": "gem_all_classes", "joint": "cumulative", "twp": "twp_formula"}
_KEPT_FORMS |= {"derpp": "derpp_stage_end", "ssm": "ssm_per_sample"}
_RENAMED_VERSIONS = {"benchmark": "benchmark phishing", "nodes": "benchmark nodes"}


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """The content of a stored manifest, with all that the current format has."""
    version, grid = manifest["format_version"], manifest["grid"]
    if version == 1:  # it had one network of transactions
        names = {"name": "data", "counts": "data_counts", "fingerprint": "data_fingerprint"}
        entry = {new: manifest[old] for new, old in names.items()}
        entry |= {"synthetic": manifest["synthetic"], "classes": ["normal", "phishing"]}
        manifest["datasets"] = {"": entry}
    if version < _RACES:
        grid |= {"racing": False, "search_strengths": False}
    if version < RECORDS_DEFAULTS:
        versions = manifest["behaviour"].items()
        manifest["behaviour"] = {_RENAMED_VERSIONS.get(name, name): n for name, n in versions}
        grid["field_defaults"] = _defaults_then(grid)
    if "strategies" not in grid["field_defaults"]:
        _rename_memory_fields(manifest)
    grid["field_defaults"]["values"] = FIRST_DEFAULTS | grid["field_defaults"]["values"]
    if version <= 5 and _has_link_rules_alone(grid) and "search_stages" not in grid["axes"]:
        grid["fixed"].setdefault("search_stages", 1)  # they were tested from the second stage on
    if grid["fixed"].get("benchmark") == "nodes":  # it had no protocol but the one that is strict
        grid["field_defaults"]["values"]["protocol"] = "strict"
    if grid["fixed"].get("benchmark") == "links":
        grid["field_defaults"]["values"]["protocol"] = "live"
        # A folder from before the models of a pair has no presets, and used none of these.
        if not grid["field_defaults"]["presets"]:
            grid["field_defaults"]["presets"] = LinkBenchmark.presets
    return manifest


def _has_link_rules_alone(grid: dict[str, Any]) -> bool:
    if grid["fixed"].get("benchmark") != "links" or grid["search"]:
        return False
    variants = grid["variants"].values() or [{}]
    named = grid["axes"].get("strategy") or [(grid["fixed"] | v).get("strategy") for v in variants]
    return set(named) <= {"edgebank", "popularity", "common_neighbours"}


def _rename_memory_fields(manifest: dict[str, Any]) -> None:
    """Three strategies had a field of their own, which counted while `memory_budget` was −1."""
    grid = manifest["grid"]
    for part in ("fixed", "axes", "variants", "search", "tables", "figures"):
        if part in grid:
            grid[part] = _with_memory_names(grid[part])
    manifest["cells"] = _with_memory_names(manifest.get("cells", []))
    defaults = grid["field_defaults"]
    defaults["values"] |= {name: FIRST_DEFAULTS[name] for name in MEMORY_DEFAULTS}
    defaults["strategies"] = _FIRST["strategies"]
    for plugin in grid.get("plugins", []):
        fields = plugin.get("fields", {})
        if fields.get("memory_budget", {}).get("bounds") == {"ge": -1}:
            fields["memory_budget"]["bounds"] = {"ge": 0}
            if fields["memory_budget"]["default"] < 0:
                fields["memory_budget"]["default"] = FIRST_DEFAULTS["memory_budget"]
        for name in fields.keys() & FORMER_SIZES:
            plugin["base"] = FORMER_SIZES[name]
            fields["memory_budget"] = fields.pop(name) | {"bounds": {"ge": 0}}


def _with_memory_names(stored: Any, key: str = "") -> Any:
    """Any part of a manifest, which it holds under `key`, in the present names."""
    if isinstance(stored, dict):
        if key == "memory_budget" and stored.get("low") == -1:
            return stored | {"low": 0}
        return {_with_memory_names(k): _with_memory_names(v, k) for k, v in stored.items()}
    if isinstance(stored, list):
        return [_with_memory_names(each, key) for each in stored]
    if isinstance(stored, str):
        name, colon, metric = stored.partition(":")  # as the figures' sensitivity has it
        if name in FORMER_SIZES:
            return f"{FORMER_SIZES[name]}.memory_budget{colon}{metric}"
    return EACH_ITS_OWN if (key, stored) == ("memory_budget", -1) else stored


def migrated_row(row: dict[str, Any]) -> dict[str, Any]:
    """A row of `trials.parquet`, with the columns that have been replaced since it was written."""
    if "memory_per" not in row:
        memory = _memory_of(row)
        settings = {n: v for n, v in json.loads(row["settings"]).items() if n not in FORMER_SIZES}
        row = _changed(row | {"settings": json.dumps(settings)}, memory)
    if row["engine"] == "sklearn":  # with the GNN "none", it stood for a reference row
        row = _changed(row, {"gnn": None, "engine": None})
    if row.get("benchmark") == "nodes" and row.get("protocol") != "future":
        row = _changed(row, {"protocol": "strict"})  # it held the phishing benchmark's default
    if row.get("benchmark") == "links" and row.get("protocol") != "dyglib":
        row = _changed(row, {"protocol": "live"})
    if "exam" in row:
        row = row | {"test_digest": row["exam"]}
    return row


def former_tables(row: dict[str, Any]) -> list[str]:
    """The tables in which a trial surely has a part, if its row is too old to list them."""
    if row["status"] != "done":
        return ["scores"] * (row["status"] == "pruned")
    since_format_5 = ["metrics", "trained"] * (row["validation"] is not None)
    return ["scores", "predictions", *since_format_5, *["ranks"] * (row["benchmark"] == "links")]


def _changed(row: dict[str, Any], fields: Values) -> dict[str, Any]:
    """The row with these values in its columns and in its `settings`."""
    return row | fields | {"settings": json.dumps(json.loads(row["settings"]) | fields)}


def _memory_of(row: dict[str, Any]) -> Values:
    if row.get("memory_budget", -1) >= 0:
        return {"memory_budget": row["memory_budget"], "memory_per": "class"}
    for name, strategy in FORMER_SIZES.items():
        if strategy == row["strategy"]:
            own = _FIRST["strategies"][strategy]
            return own | {"memory_budget": row.get(name, own["memory_budget"])}
    if row["strategy"] in json.loads(row.get("plugins") or "{}"):  # the row cannot tell its rule
        return dict.fromkeys(MEMORY_DEFAULTS)
    return {name: FIRST_DEFAULTS[name] for name in MEMORY_DEFAULTS}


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


def earlier_form(settings: Settings, behaviour: dict[str, int]) -> str:
    """How its strategy differed from its authors' code at these versions, or nothing."""
    name = settings.strategy.name
    if settings.strategy.declared.is_plugin or behaviour.get(name) != 1:
        return ""
    if name in _KEPT_FORMS:
        return f"was the method that is now named {_KEPT_FORMS[name]}"
    if name == "ergnn":
        return "kept the current stage's nodes out of its buffer, unlike CGLB's code"
    if name == "cat":
        return "had a deeper encoder than its authors' code, and weighted its classes by size"
    if name == "pignn":
        return "added units that read no old ones, and had no rate of its own for its first phase"
    if name in ("lwf", "mas") and settings.benchmark.values.get("scenario") == "task":
        return "took its term over all known classes, and not task by task"
    return ""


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
    with_a_budget = ["gem"] if values.get("memory_per") == "class" else []
    return strategy.name in ("replay", "ssm", "derpp", "pignn", *with_a_budget)


def former_ids(fingerprint: str, settings: Settings, seed: int) -> tuple[str, str]:
    """The dataset's key and the trial's id that these settled settings had up to format 4.

    The id is empty if the trial may then have given another result than it gives now.
    """
    benchmark, strategy, plugins = settings.benchmark, settings.strategy.declared, settings.plugins
    shaping = {"benchmark", "reader", *benchmark.values} - set(benchmark.declared.training_fields)
    if not benchmark.declared.is_plugin:
        shaping -= settings.schema.taken_by_plugins
    centres = [] if benchmark.declared.sample_kind == "node" else [strategy.centres]
    changed = _not_at_default(settings, shaping)
    key = digest(fingerprint, changed, *centres, seed, benchmark.declared.version)

    # Nothing tells whether a plug-in's code relied on something that was wrong then.
    if fault_before_format_5(settings) or plugins.keys() - {"reader"} or torch_changes(settings):
        return key, ""
    network: list[int | None] = [1, 1]  # the GNN and the engine of a reference row
    if settings.network:
        network = [gnn_version(settings), BEHAVIOUR[settings.training.engine]]
    versions = [BEHAVIOUR["sequence"], *network, strategy.version]
    versions += [plugins["reader"].version] if "reader" in plugins else []
    changed = _not_at_default(settings, settings.flat.keys() - MEMORY_DEFAULTS.keys())
    changed |= _former_memory_fields(settings)
    return key, digest(key, changed, versions)


def _former_memory_fields(settings: Settings) -> Values:
    """Its memory, as an id had it up to format 4. A rule that was not there keeps its names."""
    strategy = settings.strategy
    memory = {name: strategy.active[name] for name in MEMORY_DEFAULTS if name in strategy.active}
    if memory.get("memory_per") == "class":
        return {"memory_budget": memory["memory_budget"]}
    for name, owner in FORMER_SIZES.items():
        own = _FIRST["strategies"][owner]
        if owner == strategy.name and memory["memory_per"] == own["memory_per"]:
            return {} if memory == own else {name: memory["memory_budget"]}
    return memory


def _not_at_default(settings: Settings, names: Iterable[str]) -> Values:
    schema, found = settings.schema, {}
    for name in set(names) - {"dataset", *settings.benchmark.declared.shorthands}:
        is_built_in = name in FIRST_DEFAULTS and name not in schema.taken_by_plugins
        default = FIRST_DEFAULTS[name] if is_built_in else schema.fields[name].default
        if (name, settings.benchmark.name) == ("protocol", "nodes"):
            default = "strict"  # the only one that it had
        if settings.active.get(name, default) != default:
            found[name] = settings.active[name]
    return found
