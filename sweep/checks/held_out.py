"""Checks that a plug-in learns nothing from held-out samples but what each one is."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from cgl.graphs.sample_set import SampleSet
from cgl.settings import Settings
from cgl.tasks.dataset import Dataset
from cgl.tasks.node.building import node_dataset
from cgl.training.loop import StageSequence, context_of, run_sequence
from sweep.checks.examples import Example
from sweep.config.grid import FIRST_SEARCH_SEED
from sweep.config.sources import build

_ROUNDING = 0.001  # by how much a logit may differ, absolutely and as a share of its size
_ABOVE_CHANCE = 0.7  # an accuracy on 300 samples of two classes


def judged_alone(example: Example, settings: Settings) -> str:
    """What is wrong, if a sample's logits change with the order or the choice of the others."""
    dataset = build(example.benchmark, settings, 0)
    sequence = StageSequence(dataset, settings, 0)
    for _ in sequence:
        pass
    samples = _last_held_out(dataset, settings)
    if not _alike(whole := sequence.logits(samples), sequence.logits(samples, order=1)):
        return (
            "the same samples got other logits in another order. Each row must depend on its own "
            "sample alone, and not on its position or on chance"
        )
    some = np.random.default_rng(0).permutation(len(samples))[: len(samples) // 3 + 1]
    if settings.strategy.declared.told_test_groups or _alike(
        sequence.logits(samples[some]), whole[some]
    ):
        return ""
    return (
        "a sample's logits depend on which other samples are held out with it, and those can tell "
        "its label. If the method needs that, set told_test_groups, and reports will mark it"
    )


def blind_to_rows(settings: Settings) -> str:
    """What is wrong, if it learns the labels of a random graph whose rows are sorted by class.

    A node's row cannot be shuffled away, since a strategy may keep things by row.
    """
    random, nodes = np.random.default_rng(0), 400
    x, edges = random.normal(size=(nodes, 4)), random.integers(nodes, size=(2, 2 * nodes))
    graph = SimpleNamespace(x=x, edge_index=edges, y=np.arange(nodes) * 2 // nodes)
    split = np.resize(["train", "val", "test", "test"], nodes)
    found = run_sequence(
        node_dataset(graph, np.ones(nodes, int), split, 2), settings, 0
    ).predictions
    if (right := (found["label"] == found["predicted"]).mean()) < _ABOVE_CHANCE:
        return ""
    return (
        f"it got {right:.0%} right where only a node's row tells its class. Rows follow the stages "
        "and the file, so use samples.nodes to look things up, and never as an input"
    )


def search_kept_apart(example: Example, settings: Settings) -> str:
    """What is wrong, if a seed of the tables tests what a seed of the search validates on."""
    tested, guides = (
        _held_out(build(example.benchmark, settings, seed), split)
        for seed, split in ((0, "test"), (FIRST_SEARCH_SEED, "val"))
    )
    if not (both := tested & guides):
        return ""
    return (
        f"{len(both):,} of the {len(tested):,} test samples of one seed are validation samples of "
        "the search. Take the split from self.random_split(labels, stage, seed)"
    )


def _held_out(dataset: Dataset, split: str) -> set[str]:
    members = dataset.members()
    return set(members["sample"][members["split"] == split])


def _last_held_out(dataset: Dataset, settings: Settings) -> SampleSet:
    """The largest set that the last stage scores."""
    sets: list[SampleSet] = []

    def note(*asked: SampleSet) -> np.ndarray:
        sets.extend(asked)
        return np.zeros((sum(map(len, asked)), dataset.classes))

    model: Any = SimpleNamespace(logits=note, told_test_groups=False)
    context = context_of(dataset, settings, 0, len(dataset), None)
    settings.task.scoring(dataset, context, model, ()).scores()
    return max(sets, key=len)


def _alike(one: np.ndarray, other: np.ndarray) -> bool:
    return np.allclose(one, other, rtol=_ROUNDING, atol=_ROUNDING)
