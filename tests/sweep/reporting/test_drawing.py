"""Figures of many methods come in parts, and a report draws only those that have changed."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure as Canvas
from PIL import Image

from sweep.reporting.figures import drawing
from sweep.reporting.figures.stages import by_stage
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.commands import content

pytestmark = pytest.mark.slow

FIXED = {"stages": 2, "epochs": 1}


def files(folder):
    return {path.relative_to(folder): each for path, each in content(folder).items()}


@pytest.fixture
def drawn(monkeypatch):
    """The canvases that have been rendered for single groups."""
    canvases, rendered = [], drawing.rendered
    monkeypatch.setattr(drawing, "rendered", lambda each: canvases.append(each) or rendered(each))
    return canvases


def test_the_png_shows_what_matplotlib_itself_would_draw():
    canvas, own = Canvas(figsize=(3, 2)), io.BytesIO()
    canvas.add_subplot().bar([0, 1, 2], [3, 1, 2], color=["red", "green", "blue"])
    canvas.savefig(own, format="png", dpi=300)
    ours, theirs = Image.open(io.BytesIO(drawing.rendered(canvas)[1])), Image.open(own)
    assert ours.info["dpi"] == theirs.info["dpi"]
    assert ours.size == theirs.size
    coarse = [np.array(each.convert("RGB").resize((30, 20)), float) for each in (ours, theirs)]
    assert np.abs(coarse[0] - coarse[1]).mean() < 3  # of 255


def test_many_methods_are_drawn_in_parts_with_the_same_axes(store, tmp_path, drawn):
    rates = [each / 100 for each in range(1, 10)]
    store(tmp_path, FIXED, seeds=1, axes={"lr": rates})
    figures = by_stage(View.of(read_folders([tmp_path]), Options()))
    assert figures[1].name == f"{figures[0].name}--part-2" and "2 of 2" in figures[1].caption
    names = [[text.get_text().rstrip("‡") for text in each.legends[0].texts] for each in drawn]
    assert names == [[f"lr = {each}" for each in part] for part in (rates[:4], rates[4:])]
    for one, other in zip(*(each.axes for each in drawn), strict=True):
        assert one.get_ylim() == other.get_ylim()


def test_an_extended_sweep_draws_only_its_new_figures_and_gives_a_fresh_report(
    store, tmp_path, drawn
):
    folder, options = tmp_path / "sweep", Options(compare="strategy")

    def redrawn(seeds, edges, options=options):
        store(folder, FIXED, seeds=seeds, axes={"edges": edges})
        drawn.clear()
        publish([folder], options)
        return len(drawn)

    for_a_group = redrawn(1, ["keep"])
    assert redrawn(1, ["keep", "drop"]) == for_a_group > 0
    publish([folder], options, tmp_path / "fresh")
    assert files(folder / "report") == files(tmp_path / "fresh")

    next((folder / "report/figures").glob("stages-*.png")).write_bytes(b"cut short")
    assert redrawn(1, ["keep", "drop"]) == 1
    assert files(folder / "report") == files(tmp_path / "fresh")
    assert redrawn(2, ["keep", "drop"]) == 2 * for_a_group
