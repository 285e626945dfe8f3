"""What `describe` and the report say of streams whose results would mislead."""

import json
import sys

import numpy as np
import pytest

from cgl.benchmarks.nodes import timeline
from cgl.io.stream import NEVER, Stream
from cgl.io.streams.synthetic import synthetic_stream
from sweep import describe

SIZE = 600
IDS = np.arange(SIZE)
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(SIZE, 3))
SORTED = IDS * 3 // SIZE  # three classes, one after the other
SHUFFLED = RANDOM.permutation(SORTED)


def line(label=SHUFFLED, x=NOISE, arrival=IDS % 6):
    lives = np.stack([arrival, np.full(SIZE, NEVER)])
    steps = int(arrival.max()) + 1
    data = Stream.of(IDS, label, None, x, lives, np.empty((4, 0), int), steps)
    return timeline.of_stream(data, steps)


def beside_noise(column):
    return np.column_stack([NOISE, column])


def test_ordinary_data_get_no_warning():
    assert line().notes == ()
    assert line(x=beside_noise(SHUFFLED + RANDOM.normal(size=SIZE))).notes == ()
    assert timeline.of_stream(synthetic_stream(), 10).notes == synthetic_stream().notes


def test_a_rare_class_does_not_make_every_column_telling():
    assert line(label=(IDS % 31 == 0) * 1, x=beside_noise(np.ones(SIZE))).notes == ()


@pytest.mark.parametrize("column", [IDS, SORTED, np.array([5, -1, 2])[SORTED] + NOISE[:, 0] / 9])
@pytest.mark.parametrize("zeros", [0, 60], ids=["dense", "sparse"])
def test_a_column_that_gives_the_label_away_is_named(column, zeros):
    x = np.column_stack([beside_noise(column), np.zeros((SIZE, zeros))])
    (note,) = line(SORTED, x).notes
    assert "gives the label away" in note
    assert note.count("column") == note.count("column 4") == 1


def test_stages_that_are_ordered_by_class():
    label = np.where(IDS % 20 == 0, (SORTED + 1) % 3, SORTED)
    (note,) = line(label, arrival=IDS // 100).notes
    assert "nearly ordered by class: 95% of" in note


def test_tiny_stages_are_pure_by_chance():
    assert line(arrival=IDS // 2).notes == ()


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["Spam", "spam", "ham"], "'Spam' and 'spam'"),
        (["a b", "a  b", "c"], "'a  b' and 'a b'"),
        (["caf\u00e9", "cafe\u0301", "tea"], r"'cafe\u0301' and 'caf\xe9'"),
        (["spam", "spam\u200b", "ham"], r"'spam' and 'spam\u200b'"),
        (["spam", "ham", "ham."], "'ham' and 'ham.'"),
        (["0", "1", "(1)"], "count as classes: '(1)'"),
        (["spam", "ham", "None"], "count as classes: 'None'"),
    ],
)
def test_doubtful_class_names(names, words):
    (note,) = line(np.array(names)[SHUFFLED]).notes
    assert words in note


def test_describe_lists_classes_and_the_words_for_no_label(tmp_path, monkeypatch, capsys):
    labels = ["spam"] * 3 + ["Spam"] + ["ham"] * 2 + ["NA", "NA", "-1", ""]
    rows = "".join(f"{node},{label},1\n" for node, label in enumerate(labels))
    (tmp_path / "nodes.csv").write_text(f"id,label,time\n{rows}")
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n")

    def printed(*flags):
        monkeypatch.setattr(sys, "argv", ["describe", "--data", str(tmp_path), *flags])
        assert describe._main() == 0
        return capsys.readouterr().out

    summary = json.loads(printed("--json"))
    assert summary["class_counts"] == {"Spam": 1, "ham": 2, "spam": 3}
    assert (summary["no_label_words"], summary["unlabelled"]) == ({"NA": 2, "-1": 1}, 4)
    text = printed()
    assert "'Spam' (1), 'ham' (2), 'spam' (3)" in text
    assert "Taken for no label: 'NA' (2), '-1' (1)" in text
    assert "differ only in letter case" in text
