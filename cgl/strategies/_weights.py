"""Weigh two sets of samples against each other in one loss."""

from cgl import api


def sum_of_means(first: api.Samples, second: api.Samples, factor: float) -> api.Samples:
    """Both, weighted so that the loss is the first's mean plus `factor` times the second's."""
    if not len(second):
        return first
    total = len(first) + len(second)  # the engine takes the mean over both
    first = first.weighted(first.weights * total / len(first))
    return first + second.weighted(second.weights * factor * total / len(second))
