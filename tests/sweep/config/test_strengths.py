"""The ranges that strategies declare, ranges in `--set`, and fields that no row reads."""

import pytest

import sweep
from cgl.settings.registry import built_in as parts
from search_spaces import built_in
from sweep.config.grid_files import load_grid, read_changes
from sweep.config.space import Range

PLUGIN = """
from sweep.plugin import Fields, Strategy, strength

class Mine(Strategy):
    name = "mine"

    class Fields(Fields):
        mine_pull: float = {}
"""


def grid(name, *changes, plugins=()):
    return load_grid(str(name), read_changes(changes), plugins)


def spaces(loaded):
    return {cell.labels["strategy"]: cell.space for cell in loaded.cells}


def file(tmp_path, text, name="grid.toml"):
    (path := tmp_path / name).write_text(text)
    return path


def test_a_baseline_that_is_added_has_its_strength_searched_too():
    found = spaces(grid("strict", "strategy=naive,ewc,mas"))
    assert set(found["naive"]) == {"epochs", "lr"}
    assert found["mas"]["mas_lambda"] == Range(low=0.001, high=1e4, log=True)
    assert set(found["ewc"]) == {"epochs", "lr", "ewc_lambda"}


@pytest.mark.parametrize("name", ["paper", "kar-published"])
def test_the_papers_grids_search_epochs_and_rate_alone(name):
    found = spaces(grid(name, "strategy=ewc,mas,twp"))
    assert all(set(each) == {"epochs", "lr"} for each in found.values())


@pytest.mark.parametrize("change", ["ewc_lambda=3", "ewc_lambda=3,4", "search_strengths=false"])
def test_a_strength_that_the_grid_names_is_left_alone(change):
    assert "ewc_lambda" not in spaces(grid("strict", change))["ewc"]


def test_a_grid_that_searches_nothing_searches_no_strength():
    assert not any(spaces(grid("strict", "epochs=5", "lr=0.1")).values())


def test_a_grid_search_tries_a_few_values_and_the_default_first():
    found = spaces(grid("paper", "search_strengths=true"))
    assert found["ewc"]["ewc_lambda"] == [10, 0.1, 22_000, 1e7]
    assert (found["lwf"]["lwf_lambda"], found["lwf"]["lwf_temperature"]) == (
        [1, 0.001, 10],
        [2, 4.5, 20],
    )


def test_every_weight_of_a_loss_term_has_a_range_that_holds_its_defaults():
    for part in (each for each in parts() if each.kind == "strategy"):
        for name, spec in part.fields.items():
            assert spec.searched or "lambda" not in name, name
            defaults = spec.default, *(d[name] for d in part.task_defaults.values() if name in d)
            assert not spec.searched or all(
                spec.searched["low"] <= each <= spec.searched["high"] for each in defaults
            )


def test_a_plugin_declares_its_range_or_is_told_that_it_has_none(tmp_path):
    ranged = file(tmp_path, PLUGIN.format("strength(2, 1, 100)"), "ranged.py")
    loaded = grid("strict", "strategy=mine", plugins=[str(ranged)])
    assert spaces(loaded)["mine"]["mine_pull"] == Range(low=1.0, high=100.0, log=True)
    assert not loaded.notes
    plain = file(tmp_path, PLUGIN.format("2"), "plain.py")
    (note,) = grid("strict", "strategy=mine", plugins=[str(plain)]).notes
    assert "mine declares no range for mine_pull" in note


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("strength(2, 100, 1)", "needs low < high"),
        ("strength(2, 0, 1)", "low > 0 unless log=False"),
        ("strength(2, 1, 100, le=10)", "within the field's bounds"),
        ("strength(2, '1', 100)", "must be an int or a float"),
    ],
)
def test_a_wrong_range_of_a_plugin_is_refused(tmp_path, field, message):
    with pytest.raises(sweep.InputError, match=message):
        grid("strict", plugins=[str(file(tmp_path, PLUGIN.format(field), "wrong.py"))])


@pytest.mark.parametrize(
    ("change", "field", "expected"),
    [
        ("lr=1e-4..0.1", "lr", Range(low=1e-4, high=0.1, log=True)),
        ("lr = .001 .. .002", "lr", Range(low=0.001, high=0.002)),
        ("lr=0.001..0.002:log", "lr", Range(low=0.001, high=0.002, log=True)),
        ("epochs=10..500:linear", "epochs", Range(low=10, high=500)),
        ("dropout=0..0.5", "dropout", Range(low=0.0, high=0.5)),
    ],
)
def test_set_takes_a_range(change, field, expected):
    loaded = grid("paper", change)
    assert repr(loaded.search[field]) == repr(expected)
    assert (loaded.sampler, loaded.budget) == ("gp", 20)
    assert grid("paper", change, "budget=7", "sampler=tpe").budget == 7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("lr=0.1..0.01", "needs low < high"),
        ("lr=0.1..", "write a range as"),
        ("lr=1...5", "write a range as"),
        ("lr=0.1..1:ln", "write a range as"),
        ("lr=0.1..1,2", "one range, or a list"),
        ("epochs=1.5..9", "valid integer"),
        ("dropout=0..2", "less than 1"),
    ],
)
def test_a_wrong_range_is_refused(change, message):
    with pytest.raises(sweep.InputError, match=message):
        grid("paper", change)


@pytest.mark.parametrize(
    "change", ["twp_beta=0.1", "twp_beta=0,1", "twp_beta=0.1..1", "momentum=0"]
)
def test_a_field_that_no_row_reads_is_refused(change):
    with pytest.raises(sweep.InputError, match=f"no row reads {change.partition('=')[0]}"):
        grid("paper", change)


def test_it_is_refused_in_a_file_and_in_one_sequence_too(tmp_path):
    path = file(tmp_path, '[fixed]\ntwp_beta = 0.1\n[axes]\nstrategy = ["naive", "twp"]')
    with pytest.raises(sweep.InputError, match=r"grid.toml: no row reads twp_beta.*twp_formula"):
        grid(path)
    assert len(grid(path, "strategy=twp,twp_formula").cells) == 2
    with pytest.raises(sweep.InputError, match="no row reads twp_beta"):
        sweep.run_sequence({"strategy": "twp", "twp_beta": 0.1})


@pytest.mark.parametrize("name", sorted(set(built_in()) - {"dyglib"}))  # its variants set strategy
def test_set_can_narrow_a_grid_to_a_row_that_reads_few_of_its_fields(name):
    assert "naive" in spaces(grid(name, "strategy=naive"))


def test_a_grid_whose_variants_set_the_strategy_is_narrowed_by_variant():
    assert set(spaces(grid("dyglib", "variant=recency"))) == {"recency"}
    with pytest.raises(sweep.InputError, match="choose among them with --set variant="):
        grid("dyglib", "strategy=naive")
