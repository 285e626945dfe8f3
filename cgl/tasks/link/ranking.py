"""Rank a stage's targets among their rivals. Only the ranks and three scores of each are kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cgl.common.arrays import UNLABELLED, bisected, spans
from cgl.common.randomness import stream
from cgl.tasks.base import Logits
from cgl.tasks.link.samples import LINK, NO_LINK, PairSamples
from cgl.tasks.link.targets import Targets

_PAIRS_AT_ONCE = 2**20


class Rivals(NamedTuple):
    """Those of some sources, source by source."""

    owner: np.ndarray  # the position of each one's source among the sources
    nodes: np.ndarray


class Ranker:
    """The rivals of one stage and seed, which no strategy and no choice of targets changes.

    Args:
        stage: Its targets are no rivals of their own source.
        sample: How many random rivals a source has, or 0 for all.
        seed: Draws them, and the one negative of each kind that stands beside each target.
    """

    def __init__(self, stage: Targets, sample: int, seed: int) -> None:
        self._stage, self._keys, size = stage, stage.keys, stage.size
        random = stream(seed, "rivals", stage.number)
        # A source reads this circle of all candidates from a start of its own, until it has enough.
        candidates = stage.timeline.candidates(stage.number)
        self._circle = candidates[random.permutation(len(candidates))]
        self._place = np.full(size, -1)  # of each node in the circle
        self._place[self._circle] = np.arange(len(candidates))
        self._starts = random.integers(len(candidates), size=size)
        self._draws = random.random((2, len(self._keys)))
        self._target_ptr = np.searchsorted(stage.ends[0], np.arange(size + 1))
        self._sample = sample or len(candidates)

    def ranks(self, chosen: np.ndarray, logits: Logits) -> dict[str, np.ndarray]:
        """Columns of the table `ranks`, for the targets at these positions in rising order."""
        stage = self._stage
        pieces = [self._ranked(piece, logits) for piece in self._pieces(chosen)]
        columns = {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}
        return {"repeated": stage.repeated[chosen]} | columns

    def random_rivals(self, sources: np.ndarray) -> Rivals:
        """Candidates other than the source and its targets, without replacement."""
        size, starts = len(self._circle), self._starts[sources]
        targets, owner = spans(self._target_ptr, sources)
        candidates = np.flatnonzero(self._place[sources] >= 0)  # those that could meet themselves
        barred = np.append(self._stage.ends[1, targets], sources[candidates])
        owner = np.append(owner, candidates)
        steps = (self._place[barred] - starts[owner]) % size
        order = np.lexsort((steps, owner))
        owner, steps = owner[order], steps[order]
        # A barred node is met if fewer free ones than the sample come before it.
        met = steps - (np.arange(len(owner)) - np.searchsorted(owner, owner)) < self._sample
        owner, steps = owner[met], steps[met]
        lengths = np.minimum(self._sample + np.bincount(owner, minlength=len(sources)), size)
        firsts = np.cumsum(lengths) - lengths
        free = np.ones(lengths.sum(), bool)
        free[firsts[owner] + steps] = False
        places = np.arange(len(free)) + np.repeat(starts - firsts, lengths)
        owners = np.repeat(np.arange(len(sources), dtype=np.int32), lengths)
        return Rivals(owners[free], np.tile(self._circle, 2)[places[free]])

    def historical_rivals(self, sources: np.ndarray) -> Rivals:
        """The source's earlier partners that are not among its targets."""
        adjacency = self._stage.graph.adjacency
        entries, owner = spans(adjacency.indptr, sources)
        nodes, source = adjacency.indices[entries], sources[owner].astype(np.int64)
        free = (nodes != source) & ~_among(source * self._stage.size + nodes, self._keys)
        return Rivals(owner[free], nodes[free])

    def _pieces(self, chosen: np.ndarray) -> Iterator[np.ndarray]:
        """Each piece embeds the graph anew, so their number must not grow with its size."""
        adjacency, sources = self._stage.graph.adjacency, self._stage.ends[0, chosen]
        first = np.diff(sources, prepend=-1) != 0
        pairs = np.cumsum(first * (self._sample + np.diff(adjacency.indptr)[sources]))
        number = pairs // max(_PAIRS_AT_ONCE, adjacency.nnz // 4)
        yield from np.split(chosen, np.flatnonzero(np.diff(number)) + 1)

    def _ranked(self, chosen: np.ndarray, logits: Logits) -> dict[str, np.ndarray]:
        stage = self._stage
        sources, owner = np.unique(stage.ends[0, chosen], return_inverse=True)
        targets = Rivals(owner, stage.ends[1, chosen])
        groups = targets, self.random_rivals(sources), self.historical_rivals(sources)
        owners, nodes = map(np.concatenate, zip(*groups, strict=True))
        found = logits(
            PairSamples.of(stage.timeline, (sources[owners], nodes), stage.number, UNLABELLED)
        )
        sizes = np.cumsum([len(each.owner) for each in groups])
        own, *others = np.split(link_scores(found), sizes[:-1])
        columns = {"score": own}
        kinds = zip(("", "historical_"), groups[1:], others, self._draws[:, chosen], strict=True)
        for prefix, rivals, scores, draws in kinds:
            ptr = np.searchsorted(
                rivals.owner, np.arange(len(sources) + 1, dtype=rivals.owner.dtype)
            )
            counts = np.diff(ptr)[owner]
            drawn = np.where(counts > 0, ptr[owner] + (draws * counts).astype(np.int64), -1)
            rank, ties = _ranks(_sortable(owner, own), rivals.owner, scores)
            columns[f"{prefix}rank"] = np.where(counts > 0, rank, np.nan).astype(np.float32)
            columns[f"{prefix}ties"] = ties.astype(np.int32)
            columns[f"{prefix}rivals"] = counts.astype(np.int32)
            columns[f"{prefix}negative_score"] = np.append(scores, np.float32(np.nan))[drawn]
        met = self._have_met(sources, *groups[1:])
        among_met = _ranks(_sortable(owner, own), groups[1].owner[met], others[0][met])[0]
        counts = np.bincount(groups[1].owner[met], minlength=len(sources))[owner]
        is_new = (columns["rivals"] > counts) & ~stage.repeated[chosen]
        rank = np.where(is_new, columns["rank"] + 1 - among_met, np.nan)
        return columns | {"new_rank": rank.astype(np.float32)}

    def _have_met(self, sources: np.ndarray, rivals: Rivals, historical: Rivals) -> np.ndarray:
        """The positions of the random rivals that are historical ones too, in rising order."""
        size, starts = len(self._circle), self._starts[sources[historical.owner]]
        steps = (self._place[historical.nodes] - starts) % size

        def comes_before(own: np.ndarray, places: np.ndarray) -> np.ndarray:
            return (self._place[rivals.nodes[places]] - starts[own]) % size < steps[own]

        # A source's random rivals stand in the order in which it meets them along the circle.
        ptr = np.searchsorted(rivals.owner, np.arange(len(sources) + 1, dtype=np.int32))
        end = ptr[historical.owner + 1]
        found = bisected(ptr[historical.owner], end, comes_before)
        inside = found < end
        return np.sort(found[inside][rivals.nodes[found[inside]] == historical.nodes[inside]])


def link_scores(logits: np.ndarray) -> np.ndarray:
    """The log-odds of a link. A model that knows no class yet gives every pair the same."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num((logits[:, LINK] - logits[:, NO_LINK]).astype(np.float32))


def _sortable(owner: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Whole numbers that sort by the owner, and then as the single-precision scores do."""
    bits = scores.view(np.int32)
    return (owner.astype(np.int64) << 32) + np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


def _ranks(
    targets: np.ndarray, owner: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """1 + the rivals that score higher + half of those that tie, and how many tie.

    `targets` are `_sortable`. The others give each rival's owner, in rising order, and its score.
    """
    rivals = np.sort(_sortable(owner, scores))
    ends = np.searchsorted(owner, ((targets + 2**31) >> 32).astype(owner.dtype), side="right")
    below, not_above = (np.searchsorted(rivals, targets, side) for side in ("left", "right"))
    return 1 + (ends - not_above) + (not_above - below) / 2, not_above - below


def _among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """As `np.isin`, for an array that is sorted and not empty."""
    return ordered[np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)] == keys
