"""Weigh two sets of samples against each other in one loss."""

from cgl import api


def sum_of_means(
    first: api.Samples, second: api.Samples, factors: tuple[float, float]
) -> api.Samples:
    """Both sets, weighted so that the loss is factors[0] · L_first + factors[1] · L_second.

    If `second` is empty, `first` keeps the weights that it has.
    """
    if not len(second):
        return first
    total = len(first) + len(second)  # the engine takes the mean over both
    first = first.weighted(first.weights * factors[0] * total / len(first))
    return first + second.weighted(second.weights * factors[1] * total / len(second))
