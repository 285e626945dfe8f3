"""The sampler `gp`: Bayesian optimisation with the model that the race uses.

It first tries four settings of a Sobol sequence, which spread evenly over the space. After that it
tries one at a time: the one with the highest expected improvement over the best so far. Unlike
TPE, it knows that scores are noisy, and that listed numbers have an order. While the best score is
within half the margin of equivalence of the median, the scores say nothing of where to look, and
it tries the setting about which the least is known.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cgl.evaluation.definitions import margin_of
from sweep.config.grid import Values
from sweep.config.space import Space, position, size, value_at
from sweep.search.score_model import DIGITS, ScoreModel, expected_gain, leading

STARTUP = 4
_CANDIDATES = 128  # for each proposal. Half of them lie around the best setting
_STEP = 0.15  # how far around it, as a standard deviation and a share of each range

IsNew = Callable[[Values], bool]


def spread_out(space: Space, count: int, is_new: IsNew, draw: int) -> list[Values]:
    """The first new points of a Sobol sequence. The space must have so many."""
    from scipy.stats import qmc  # slow to import

    sequence = qmc.Sobol(len(space), seed=draw)
    places = itertools.chain.from_iterable(sequence.random(64) for _ in itertools.count())
    return list(itertools.islice(_points(space, places, is_new), count))


def most_promising(
    space: Space,
    tried: Sequence[tuple[Values, float | None]],
    objective: str,
    is_new: IsNew,
    draw: int,
) -> Values:
    """The next point. One that failed or was pruned has no score, and counts as the worst."""
    known = [score for _, score in tried if score is not None]
    scores = [[min(known, default=0) if score is None else score] for _, score in tried]
    kept = leading(scores)
    points, scores = [tried[each][0] for each in kept], [scores[each] for each in kept]
    model = ScoreModel(space, points, [1] * len(points))
    means = model.posterior(scores).mean
    best = points[int(means.round(DIGITS).argmax())]
    candidates = _candidates(space, best, is_new, np.random.default_rng([draw, len(tried)]))
    mean, variance = model.predicted(candidates, scores)
    highest = np.max(scores)
    if highest - np.median(scores) <= margin_of(objective, abs(highest)) / 2:
        promise = variance / variance.max()
    else:
        promise = expected_gain(mean - means.max(), variance)
    return candidates[int(promise.round(DIGITS).argmax())]


def _candidates(
    space: Space, best: Values, is_new: IsNew, random: np.random.Generator
) -> list[Values]:
    """New points, of which there is one at least."""
    centre = [position(each, best[name]) for name, each in space.items()]
    shape = _CANDIDATES // 2, len(space)
    found: list[Values] = []
    # In a small space, so many draws meet nearly every point.
    repeats = 1 if size(space) == math.inf else 4
    while not found:
        near = np.clip(random.normal(centre, _STEP, shape), 0, 1)
        places = iter([*near, *random.random((repeats * shape[0], len(space)))])
        found = list(itertools.islice(_points(space, places, is_new), _CANDIDATES))
    return found


def _points(space: Space, places: Iterator[np.ndarray], is_new: IsNew) -> Iterator[Values]:
    """The distinct new points at these positions."""
    seen = set()
    for place in places:
        pairs = zip(space.items(), place.tolist(), strict=True)
        point = {name: value_at(choices, at) for (name, choices), at in pairs}
        if (key := tuple(point.values())) not in seen:
            seen.add(key)
            if is_new(point):
                yield point
