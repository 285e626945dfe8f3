"""A grid sizes all memories alike, or each by its own rule."""

import pytest

from cgl.common.errors import InputError
from sweep.config.grid_files import load_grid

GRID = """
[axes]
strategy = ["gem", "ergnn", "continualgnn", "replay"]
[fixed]
benchmark = "nodes"
"""
OWN = [(100, "stage"), (100, "class_and_stage"), (250, "total"), (100, "class")]


def grid(tmp_path, lines, changes=None, plugins=()):
    (tmp_path / "grid.toml").write_text(GRID + lines)
    return load_grid(str(tmp_path / "grid.toml"), changes or {}, plugins)


def rules(cells):
    found = (next(cell.corners()).strategy.active for cell in cells)
    return [(each["memory_budget"], each["memory_per"]) for each in found]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("", OWN),
        ('memory_budget = "default"', OWN),
        ("memory_budget = 7", [(7, "class")] * 4),
        ('memory_budget = 7\nmemory_per = "total"', [(7, "total")] * 4),
        ('memory_per = "stage"', [(budget, "stage") for budget, _ in OWN]),
        ("gem.memory_budget = 7", [(7, "stage"), *OWN[1:]]),
        ('memory_budget = 7\ngem.memory_per = "stage"', [(7, "stage"), *[(7, "class")] * 3]),
    ],
)
def test_each_strategy_gets_its_rule(lines, expected, tmp_path):
    assert rules(grid(tmp_path, lines).cells) == expected


def test_a_strategys_own_budget_is_searched_for_it_alone_unless_all_have_one(tmp_path):
    lines = "[search]\nergnn.memory_budget = [5, 20]"
    alone = grid(tmp_path, lines, {"search_strengths": ["false"]})
    assert [cell.points for cell in alone.cells] == [1, 2, 1, 1]
    equal = grid(tmp_path, lines, {"memory_budget": ["3"]}).cells
    assert [cell.points for cell in equal] == [1] * 4 and rules(equal) == [(3, "class")] * 4


def test_a_derived_plugin_has_its_bases_defaults_and_names(tmp_path):
    path = tmp_path / "gemlike.py"
    path.write_text(
        'from sweep import plugin\nclass Mine(plugin.built_in_strategy("gem")):\n    name = "mine"'
    )
    for lines, budget in (("", 100), ("gem.memory_budget = 7", 7), ("mine.memory_budget = 8", 8)):
        cells = grid(tmp_path, lines, {"strategy": ["mine"]}, [str(path)]).cells
        assert rules(cells) == [(budget, "stage")]


@pytest.mark.parametrize(
    ("lines", "changes", "message"),
    [
        ("gem_memory = 9", {}, "write gem.memory_budget instead"),
        ("[search]\nergnn_budget = [5, 9]", {}, "write ergnn.memory_budget instead"),
        ("", {"continualgnn_memory": ["9"]}, "write continualgnn.memory_budget instead"),
        ("memory_budget = -1", {}, "leave the field out"),
        ("", {"memory_budget": ["-1", "5"]}, "leave the field out"),
        ("memory_budget = 5\ngem.memory_budget = 9", {}, "no effect beside memory_budget"),
        ("naive.memory_budget = 9", {}, "unknown field"),
    ],
)
def test_a_mistake_says_what_to_write(lines, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        grid(tmp_path, lines, changes)
