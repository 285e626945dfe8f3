"""A misspelt hook would train naive under another name, so it is refused."""

import pytest

import sweep
from sweep import plugin
from sweep.config.grid_files import load_grid
from tests.commands import inline

HOOKS = [name for name, each in vars(plugin.Strategy).items() if callable(each) and name[0] != "_"]


def written(folder, body, base="plugin.Strategy", before=""):
    code = f"from sweep import plugin\n{before}\nclass Mine({base}):\n    name = 'mine'\n{body}"
    (path := folder / "mine.py").write_text(code)
    return path


def load(path):
    return load_grid("quick", {}, [str(path)])


@pytest.mark.parametrize("hook", HOOKS)
def test_every_hook_is_missed_when_it_lacks_a_letter(hook, tmp_path):
    wrong = hook[:2] + hook[3:]
    body = f"    def {wrong}(self, *given):\n        return super().{wrong}(*given)"
    with pytest.raises(sweep.InputError, match=f"Mine: {wrong} is no hook.*did you mean {hook}"):
        load(written(tmp_path, body))


@pytest.mark.parametrize(
    ("body", "base", "before", "meant"),
    [
        ("    centers = 'all'", "plugin.Strategy", "", "centres"),
        ("    def batchLoss(self, batch): ...", "plugin.Strategy", "", "batch_loss"),
        ("    def strenghts(self): ...", "plugin.built_in_strategy('ewc')", "", "strengths"),
        ("", "Mixin, plugin.Strategy", "class Mixin:\n    def remeber(self): ...", "remember"),
    ],
)
def test_so_are_attributes_and_what_is_inherited(body, base, before, meant, tmp_path):
    with pytest.raises(sweep.InputError, match=f"did you mean {meant}"):
        load(written(tmp_path, body, base, before))


@pytest.mark.parametrize(
    "body",
    [
        "    def batch_losses(self): ...\n    def kept(self): return self.batch_losses()",
        "    def selected(self): ...\n    def kept(self): return getattr(self, 'selected')()",
        "    def select2(self): ...\n    def select(self, stage, offered, random): return offered",
        "    def _batch_los(self): ...",
        "    def plot_memory(self): ...",
        "    selected = None",
    ],
)
def test_helpers_are_legal(body, tmp_path):
    assert [each.name for each in load(written(tmp_path, body)).plugins] == ["mine"]


def test_the_check_and_a_sweep_refuse_it_before_training(tmp_path):
    path, out = written(tmp_path, "    def batch_los(self, batch): return 1.0"), tmp_path / "out"
    for line in (["check", path], ["run", "--grid", "quick", "--plugin", path, "--out", out]):
        done = inline(*line)
        assert done.returncode and "did you mean batch_loss" in done.stderr
    assert not out.exists()
