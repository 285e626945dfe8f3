import pytest

from cgl.common.errors import InputError
from search_spaces import built_in
from sweep.config.grid_files import load_grid, read_changes


def grid(name="paper", *changes):
    return load_grid(str(name), read_changes(changes))


def test_the_paper_grid_has_48_cells_of_nine_settings_a_race_and_five_seeds():
    paper = grid()
    assert (len(paper.cells), sum(map(paper.trials, paper.cells))) == (48, 48 * (9 + 6 + 5))


@pytest.mark.parametrize("name", built_in())
def test_every_built_in_grid_loads(name):
    loaded = grid(name)
    assert loaded.cells
    assert loaded.notes == []


def test_strict_gives_all_one_budget_and_each_method_its_own_strengths():
    strict = grid("strict")
    spaces = {cell.labels["strategy"]: set(cell.space) for cell in strict.cells}
    assert spaces["kar"] == {"epochs", "lr"}
    assert spaces["ewc"] == {"epochs", "lr", "ewc_lambda"}
    assert spaces["no_graph"] == set()
    assert {strict.tries(cell) for cell in strict.cells if cell.space} == {strict.budget}


def test_leakage_turns_each_switch_alone():
    cells = grid("leakage").cells[:30]
    settings = {c.labels["variant"]: c.settings({}).benchmark.values for c in cells}
    paper, strict = settings.pop("paper").items(), settings.pop("strict").items()
    changes = [each.items() - paper for each in settings.values()]
    assert all(len(each) == 1 for each in changes)
    expected = (strict - paper - {("protocol", "strict")}) | {("subsample", "strict")}
    assert set().union(*changes) == expected


def test_set_fixes_makes_an_axis_or_gives_choices():
    changed = grid("paper", "lr=0.005", "epochs=10, 30", "width=8,16", "gnn=gin")
    assert changed.search == {"epochs": [10, 30]}
    assert changed.axes["width"] == [8, 16]
    assert (changed.fixed["lr"], changed.fixed["gnn"], len(changed.cells)) == (0.005, "gin", 24)


def test_a_list_with_zeros_is_no_thousand():
    changed = grid("paper", "ewc_lambda=10,0,0.5,100")
    assert (changed.axes | changed.search)["ewc_lambda"] == [10, 0, 0.5, 100]


def test_an_axis_that_set_leaves_without_a_reader_warns_and_repeats_no_row(tmp_path):
    plain = grid("paper", "strategy=naive,kar")
    text = built_in()["paper"].read_text().replace("[axes]", "[axes]\newc_lambda = [1, 10]")
    (path := tmp_path / "mine.toml").write_text(text)
    changed = grid(path, "strategy=naive,kar")
    assert [cell.labels for cell in changed.cells] == [cell.labels for cell in plain.cells]
    (note,) = changed.notes
    assert "No strategy of this grid reads ewc_lambda" in note


def test_an_axis_that_one_strategy_reads_stays():
    changed = grid("paper", "strategy=naive,ewc", "ewc_lambda=1,10")
    assert (changed.axes["ewc_lambda"], changed.notes) == ([1, 10], [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("epoch=3", "unknown field 'epoch'; did you mean 'epochs'"),
        ("strategy=karr", "did you mean 'kar'"),
        ("gnn=mlp", "choose from gat, gatv2, gcn"),
        ("lr=0", "greater than 0"),
        ("lr=nan", "finite"),
        ("epochs=1.5", "integer"),
        ("ewc_lambda=10,000", "10,000 is ambiguous"),
        ("ewc_lambda=5,1,000.5", "1,000.5 is ambiguous"),
        ("ewc_lambda=0,05", "0,05 is ambiguous"),
        ("epochs=1,024", "1,024 is ambiguous"),
        ("lr=", "expected FIELD=VALUE"),
        ("seeds=9000", "limit of 100,000 trials"),
        ("sampler=tpe", "need a budget"),
    ],
)
def test_a_bad_change_is_explained(change, message):
    with pytest.raises(InputError, match=message):
        grid("paper", change)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fixed\n", "line 1"),
        ("epochs = 3", "belongs under"),
        ("[fixed]\nseeds = 3", "above the first table"),
        ("[fixed]\nlr = 0.1\n[axes]\nlr = [0.2]", "lr is under both"),
        ("[fixed]\nepochs = true", "cannot be true"),
        ("sampler = 'grid'\n[search]\nlr = {low = 0.1, high = 0.2}", "is a range"),
        ("[fixed]\nstrategy = 'twp_formula'\ntwp_beta = 1\nengine = 'compiled'", "engine=torch"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        grid(tmp_path / "mine.toml")


def test_a_file_from_windows(tmp_path):
    text = built_in()["paper"].read_text(encoding="utf-8")
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert grid(tmp_path / "mine.toml").model_dump() == grid().model_dump()
