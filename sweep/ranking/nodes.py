"""Rank the nodes of a stream or of a static graph by the softmax of the model's logits."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from cgl.common.errors import InputError
from cgl.settings import Settings
from cgl.training.loop import StageSequence
from sweep.config.sources import Source
from sweep.ranking.request import Request

_OF_TRANSACTIONS = ("share", "since", "before", "stage_starts", "save", "resume", "explain")


def rank_nodes(source: Source, settings: Settings, request: Request, seeds: int) -> pd.DataFrame:
    """Train each seed's model through all stages, and score the nodes that are asked for."""
    for option in _OF_TRANSACTIONS:
        if getattr(request, option) not in (None, ()):
            raise InputError(f"--{option.replace('_', '-')} needs a network of transactions")
    source.notes(settings)
    settings = settings.settled(request.device != "cpu")
    if source.benchmark.ranks_outside_stages and "extra_inputs" in settings.strategy.declared.hooks:
        raise InputError(f"{settings.strategy.name} has no inputs for nodes outside its stages")
    chances = []
    for seed in range(request.seeds or seeds):
        dataset = source.dataset(settings, seed)
        sets = [*source.benchmark.to_rank(settings.benchmark.fields, dataset, seed, request.wanted)]
        names = np.concatenate([each.names for each in sets])
        if not seed:
            request.check_found(names)
        training = StageSequence(dataset, settings, seed, request.device)
        for _ in training:
            pass
        logits = np.concatenate([training.logits(each) for each in sets])
        chances.append(softmax(logits.astype(np.float64), axis=1))
    return _ranked(names, np.array(chances), source.entry.classes, request.of_class)


def _ranked(
    names: np.ndarray, chances: np.ndarray, classes: list[str], of_class: str | None
) -> pd.DataFrame:
    """From [seeds, samples, classes] probabilities."""
    of_class = of_class or (classes[1] if len(classes) == 2 else None)
    column = classes.index(of_class) if of_class else chances.mean(axis=0).argmax(axis=1)
    own = pd.DataFrame(chances[:, np.arange(len(names)), column])
    table = pd.DataFrame({"id": names, "mean": own.mean(), "std": own.std()})
    if not of_class:
        table["class"] = np.array(classes)[column]
    return table.sort_values(["mean", "id"], ascending=[False, True], ignore_index=True)
