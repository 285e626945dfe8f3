"""The files of published figures name only what the product knows."""

import pytest
from pydantic import ValidationError

from cgl.settings import parse_settings
from sweep.reporting.published import PublishedTable, published_papers


@pytest.mark.parametrize("name", published_papers())
def test_every_figure_belongs_to_a_setting_that_can_be_run(name):
    paper = published_papers()[name]
    for table in paper.tables:
        for path in table.figures:
            place = dict(zip(table.keys, path, strict=True))
            metric, dataset = place.pop("metric"), place.pop("dataset", None)
            fields = {"benchmark": paper.benchmark} | paper.design | table.only | table.at | place
            settings = parse_settings(fields)
            assert metric in settings.words.metrics
            assert dataset in (paper.datasets if len(paper.datasets) > 1 else [None])


def test_a_figure_that_is_nested_otherwise_than_the_keys_say_is_refused():
    table = {"name": "mine", "label": "Table 1", "decimals": 1, "keys": ["metric", "strategy"]}
    found = PublishedTable.model_validate(table | {"figures": {"ACC": {"ewc": [50, 1]}}})
    assert found.figure({"strategy": "ewc", "metric": "ACC", "gnn": "gcn"}) == [50, 1]
    with pytest.raises(ValidationError, match="mine: ACC does not fit"):
        PublishedTable.model_validate(table | {"figures": {"ACC": [50, 1]}})


@pytest.mark.parametrize(
    ("runs", "figure", "ours", "expected"),
    [
        # 6²/4 + 12²/9 = 25, so the joint standard error is 5, and 40 to 60 agree with 50.
        (4, [50, 6], (60, 12, 9), True),
        (4, [50, 6], (40, 12, 9), True),
        (4, [50, 6], (60.1, 12, 9), False),
        (4, [50, 6], (39.9, 12, 9), False),
        (None, [50, 6], (50, 12, 9), None),
        (4, [50], (50, 12, 9), None),
        (4, [], (50, 12, 9), None),
        (4, [50, 6], (50, float("nan"), 1), None),
    ],
)
def test_two_means_agree_within_twice_their_joint_standard_error(runs, figure, ours, expected):
    table = {"name": "mine", "label": "Table 1", "decimals": 1, "keys": [], "figures": {}}
    assert PublishedTable.model_validate(table | {"runs": runs}).agrees(figure, *ours) is expected
