"""A strategy that is told which test nodes belong together is marked wherever it appears."""

import pytest

from sweep.reporting import build, words
from sweep.reporting.comparing import standings
from sweep.reporting.figures.canvas import name_of, table_runs
from sweep.reporting.formats.text import terminal
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.benchmarks.classes.graphs import small_graph

pytestmark = pytest.mark.slow

FIXED = {"benchmark": "classes", "stages": None, "engine": "torch", "width": 16, "epochs": 30}


def test_the_row_is_marked_in_every_format_and_is_never_the_best(store, tmp_path):
    own = {"own": {"rows": ["tpp", "tpp_per_node"], "names": {"tpp": "Theirs"}}}
    axes = {"strategy": ["tpp", "tpp_per_node", "prototypes"]}
    fixed = FIXED | {"tpp_pretraining": 2, "lr": 0.02}
    store(tmp_path, fixed, small_graph(features=32), axes=axes, tables=own)
    view = View.of(read_folders([tmp_path]), Options())
    document = build.build(view)
    files = {n: each.decode() for n, each in build.files(document).items() if "figures" not in n}
    for name in ("acc", "own-own", "cost"):
        rows = [line for line in files[f"tables/{name}.md"].splitlines() if "(LEAK)" in line]
        assert len(rows) == 1 and "Theirs (LEAK)" in rows[0]
        assert "LEAK: Theirs is told which test samples belong" in files[f"tables/{name}.md"]
        assert r"Theirs {\scriptsize(LEAK)}" in files[f"tables/{name}.tex"]
    assert "Theirs <small>(LEAK)</small></th>" in files["index.html"]
    assert " (LEAK)" in terminal(document)
    with words.naming({}):
        legend = [name_of(view, cell, 50, table_runs) for cell in view.cells]
    assert legend == ["TPP (LEAK)", "TPP (per node)", "Prototypes"]

    highest = max(view.cells, key=lambda cell: sum(cell.values("ACC").values()))
    best, near = standings(view, "ACC")
    assert highest.told_test_groups and best and highest not in best | near
