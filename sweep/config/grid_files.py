"""Read a grid from its file, and apply the command line's changes to it."""

import itertools
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from cgl.common.errors import InputError, unknown
from cgl.common.phrases import listed
from cgl.settings import Schema, schema_of
from cgl.settings.declaration import Declaration
from cgl.settings.parts import COMMON_FIELDS
from search_spaces import built_in
from sweep.config.grid import Grid, Values
from sweep.config.space import Range
from sweep.config.strengths import with_strengths

_TABLES = ("fixed", "axes", "variants", "search")
_RECORDED = ("strengths", "narrow", "effort")  # a manifest has these keys, and no file may
_DERIVED = ("defaults", "field_defaults", "revision", "plugins", "notes", "tables", "figures")
_RANGE = re.compile(r"(?P<low>.+?)\s*\.\.\s*(?P<high>[^:]+?)(\s*:\s*(?P<scale>.*))?")
_OPTIONS = [name for name in Grid.model_fields if name not in (*_TABLES, *_DERIVED, *_RECORDED)]


def read_changes(arguments: Sequence[str]) -> dict[str, list[str]]:
    """From `--set FIELD=V1,V2` arguments to the values of each field."""
    changes: dict[str, list[str]] = {}
    for argument in arguments:
        name, _, text = (part.strip() for part in argument.partition("="))
        values = [value.strip() for value in text.split(",")]
        if not name or not all(values):
            raise InputError(f"--set {argument}: expected FIELD=VALUE or FIELD=VALUE,VALUE…")
        if name in changes:
            raise InputError(f"--set names {name} twice; list its values once, with commas")
        changes[name] = values
    return changes


def load_grid(name: str, changes: dict[str, list[Any]], plugins: Sequence[str] = ()) -> Grid:
    """The grid of this name or file, with `changes` made. Raises `InputError` if it cannot run."""
    path = built_in().get(name, Path(name))
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"{name}: no such grid file")
        raise InputError(f"{unknown('grid', name, built_in())} (or name a TOML file)")
    more = declarations(plugins, Path())
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        declared = declarations(values.get("plugins", []), path.parent)
        declared += [each for each in more if each not in declared]
        values = _typed(schema_of(declared), values) | {"plugins": declared}
        _check_own_budgets(as_written := Grid.parse(values))
    except (InputError, ValueError, OSError) as error:
        raise InputError(f"{name}: {error}") from None
    grid = with_changes(name, values, changes)
    # A field that `--set` has left without a reader is no mistake of the file's.
    if unread := (as_written.named_fields - changes.keys()) & grid.unread_fields():
        check_read(as_written, unread, f"{name}: ")
    return grid


def check_read(grid: Grid, names: Iterable[str], place: str = "") -> None:
    """Raise `InputError` if one of these fields can change the result of no row."""
    unread = grid.unread_fields() - {"gnn", "engine", "deterministic"}
    if not any(each.has_gnn for each in grid.corners()):
        unread -= COMMON_FIELDS.keys()  # a script may give `epochs` to every row that it runs
    if field := min(unread.intersection(names), default=None):
        parts = grid.settings_schema.parts.values()
        owners = [part.name for part in parts if field in part.fields]
        raise InputError(
            f"{place}no row reads {field} with these settings, so it would change nothing; remove "
            "it" + (f". It is a field of {listed(owners)}" if owners else "")
        )


def with_changes(name: str, values: Values, changes: dict[str, list[Any]]) -> Grid:
    """The grid that has these checked `values`, once `changes` are made to them."""
    schema = schema_of(values["plugins"])
    for field, given in changes.items():
        try:
            _change(schema, values, field, given)
        except InputError as error:
            raise InputError(f"--set {field}: {error}") from None
    ranged = any(isinstance(values["search"].get(field), Range) for field in changes)
    if ranged and "sampler" not in changes and values.get("sampler") == "grid":
        values["sampler"] = "gp"  # since a range cannot be tried in full
    try:
        check_read(grid := Grid.parse(values), changes)
        grid = with_strengths(_without_unread_axes(grid))
        _ = grid.cells
    except InputError as error:
        raise InputError(f"{name}{' with these options' if changes else ''}: {error}") from None
    return grid


def _without_unread_axes(grid: Grid) -> Grid:
    """Fix each axis that no cell reads at its first value, since it would only repeat rows.

    This is done on loading, so that a stored grid keeps the cells that it ran with.
    """
    unread = grid.unread_fields()
    values = grid.model_dump()
    for name, choices in grid.axes.items():
        if name in unread and len(choices) > 1:
            values["fixed"][name] = values["axes"].pop(name)[0]
            values["notes"].append(
                f"No strategy of this grid reads {name} with these settings, so its "
                f"{len(choices)} values would give the same results. That axis is left out."
            )
    return Grid.parse(values) if values["notes"] else grid


def declarations(names: Any, home: Path) -> list[Declaration]:
    """Load the plug-ins of these files or modules."""
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, Sequence) or not all(isinstance(each, str) for each in names):
        raise InputError('plugins must list files or modules, as in plugins = ["mine.py"]')
    if not names:
        return []
    from cgl.plugins.loading import load_named  # imports torch

    return load_named(names, home)


def _typed(schema: Schema, values: Values) -> Values:
    """The file's content with every value checked and in its field's type."""
    for key in values:
        if key in ("defaults", "field_defaults"):
            raise InputError(f"there is no table [{key}]; single values belong under [fixed]")
        if key in _RECORDED:
            raise InputError(unknown("key", key, _OPTIONS))
        if key == "notes":
            raise InputError("there is no key notes; use description, or a # comment")
        if key in schema.fields:
            raise InputError(f"{key} belongs under [fixed], [axes] or [search]")
    tables = {key: values.get(key, {}) for key in _TABLES}
    options = {*_OPTIONS, "plugins"} - set(schema.fields)  # a plug-in's field keeps its name
    for key, table in tables.items():
        if not isinstance(table, dict):
            raise InputError(f"{key} must be a table, such as [{key}]")
        if key != "variants" and (misplaced := set(table) & options):
            raise InputError(f"{min(misplaced)} belongs above the first table, not under [{key}]")
    axes, search = _dotted(schema, tables["axes"]), _dotted(schema, tables["search"])
    return values | {
        "fixed": _single(schema, tables["fixed"], "fixed"),
        "variants": {
            name: _single(schema, table, f"variants.{name}")
            for name, table in tables["variants"].items()
        },
        "axes": {name: _choices(schema, name, each) for name, each in axes.items()},
        "search": {
            name: _range(schema, name, each)
            if isinstance(each, dict)
            else _choices(schema, name, each)
            for name, each in search.items()
        },
    }


def _dotted(schema: Schema, table: Values) -> Values:
    """TOML reads `gem.memory_budget = 5` as a table `gem`. This makes it one name again."""
    found: Values = {}
    for name, value in table.items():
        if isinstance(value, dict) and name in schema.names("strategy"):
            found |= {f"{name}.{field}": each for field, each in value.items()}
        else:
            found[name] = value
    return found


def _check_own_budgets(grid: Grid) -> None:
    """Refuse a field such as `gem.memory_budget` where `memory_budget` would always replace it."""
    for name in sorted(named := grid.named_fields):
        field = name.partition(".")[2]
        if field in named and name in grid.unread_fields():
            raise InputError(
                f"{name} has no effect beside {field}, which holds for every strategy; remove one"
            )


def _single(schema: Schema, table: Any, where: str) -> Values:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table of fields")
    table = _dotted(schema, table)
    for name, value in table.items():
        if isinstance(value, list | dict):
            raise InputError(f"{where}.{name} takes one value; several belong under [axes]")
    return {name: schema.parse_field(name, value) for name, value in table.items()}


def _choices(schema: Schema, name: str, given: Any) -> list[Any]:
    values = given if isinstance(given, list) else [given]
    if not values:
        raise InputError(f"{name} lists no value")
    return list(dict.fromkeys(schema.parse_field(name, value) for value in values))


def _range(schema: Schema, name: str, given: Values) -> Range:
    ends = {end: schema.parse_field(name, given[end]) for end in ("low", "high") if end in given}
    try:
        if not all(type(value) in (int, float) for value in ends.values()):
            raise InputError("only a number can have a range; list the choices")
        return Range.parse(given | ends)
    except InputError as error:
        raise InputError(f"search.{name}: {error}") from None


def _check_commas(schema: Schema, name: str, given: list[Any]) -> None:
    """Refuse a list such as 10,000 or 0,005: nobody starts a value of its own with such a zero."""
    if not schema.grid_fields[name].is_numeric:
        return
    for before, after in itertools.pairwise(map(str, given)):
        if re.fullmatch(r"[-+]?(0|[1-9][0-9]*)", before) and re.match(r"0[0-9eE]", after):
            raise InputError(
                f"{before},{after} is ambiguous, because a comma separates values. Write one "
                "number without a comma, such as 10000 or 0.005, and a list without leading zeros"
            )


def _change(schema: Schema, values: Values, name: str, given: list[Any]) -> None:
    if name == "references":
        values[name] = given[0] if len(given) == 1 else given
    elif name in _OPTIONS and name not in schema.fields:
        if len(given) > 1:
            raise InputError("takes one value")
        if (name, given[0]) == ("sampler", "grid"):
            values.pop("budget", None)
        values[name] = given[0]
    elif name == "variant" and (variants := values["variants"]):
        if missing := [each for each in given if each not in variants]:
            raise InputError(unknown("variant", missing[0], variants))
        values["variants"] = {each: variants[each] for each in given}
    elif name not in schema.grid_fields:
        raise InputError(schema.unknown_field(name, _OPTIONS))
    elif name not in values["search"] and any(name in own for own in values["variants"].values()):
        raise InputError("the grid's variants set it; choose among them with --set variant=…")
    else:
        role, value = _role(schema, name, given, searched=name in values["search"])
        for other in {"fixed", "axes", "search"} - {role}:
            values[other].pop(name, None)
        values[role][name] = value


def _role(schema: Schema, name: str, given: list[Any], searched: bool) -> tuple[str, Any]:
    """The table in which `--set` puts a field, and what it puts there."""
    numeric = schema.grid_fields[name].is_numeric
    if any(isinstance(each, dict) or (numeric and ".." in str(each)) for each in given):
        if len(given) > 1:
            raise InputError("takes one range, or a list of single values")
        ends = given[0] if isinstance(given[0], dict) else _ends(given[0])
        found = _range(schema, name, ends)
        if isinstance(given[0], str) and "log" not in ends:  # by whether it spans a factor of ten
            found = found.model_copy(update={"log": 0 < 10 * found.low <= found.high})
        return "search", found
    _check_commas(schema, name, given)
    if len(choices := _choices(schema, name, given)) == 1:
        return "fixed", choices[0]
    return "search" if searched else "axes", choices


def _ends(text: str) -> Values:
    """From `LOW..HIGH`, which `:log` or `:linear` may follow, to a range as a file has it."""
    found = _RANGE.fullmatch(text)
    if not found or "..." in text or found["scale"] not in (None, "log", "linear"):
        raise InputError("write a range as LOW..HIGH, LOW..HIGH:log or LOW..HIGH:linear")
    scale = {"log": found["scale"] == "log"} if found["scale"] else {}
    return {"low": found["low"], "high": found["high"]} | scale
