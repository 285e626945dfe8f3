"""What in a network would spoil a study, or is too large to train on."""

import numpy as np

from cgl.benchmarks.phishing.fields import PhishingFields
from cgl.benchmarks.phishing.selection import candidates
from cgl.benchmarks.transactions.stages import Stages
from cgl.common.arrays import distinct
from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.transactions.network import NORMAL, PHISHING

_FEWEST_TESTED = 10


def cautions(stages: Stages, settings: PhishingFields) -> list[str]:
    """The notes on what was dropped from the files, and a warning if stages are too small."""
    label, notes = stages.network.label, stages.network.notes()
    phishing = stages.new_by_stage(label == PHISHING)
    if len(tiny := np.flatnonzero(2 * phishing * settings.test_share < _FEWEST_TESTED)):
        notes.append(
            f"{len(tiny)} of the {stages.count} stages have so few phishing accounts that fewer "
            f"than {_FEWEST_TESTED} accounts are tested; one account moves a score by 10 points or "
            "more. Lower `stages`."
        )
    return notes


def scarce_normals(stages: Stages, settings: PhishingFields) -> list[str]:
    """Warn that `strict` would lack negatives. With `negatives=normal`, `select` warns instead."""
    label = stages.network.label
    normal, phishing = stages.new_by_stage(label == NORMAL), stages.new_by_stage(label == PHISHING)
    if settings.negatives == "normal" or not (short := int((normal < phishing).sum())):
        return []
    if not normal.any():
        return ["No account is labelled normal, so every protocol draws unlabelled negatives."]
    return [
        f"{short} of the {stages.count} stages have fewer new accounts labelled normal than "
        "phishing, so negatives are scarce under protocol=strict."
    ]


def check_sample_size(stages: Stages, settings: PhishingFields) -> None:
    """Raise `InputError` if some seed could draw a sample of more nodes than the limit."""
    network, most = stages.network, limits.MOST_SAMPLE_NODES
    if len(network.accounts) <= most:
        return
    if settings.hops > 1:
        if sum(settings.max_neighbours**hop for hop in range(settings.hops + 1)) > most:
            raise InputError(
                f"with these hops and max_neighbours, a sample could pass the limit of {most:,} "
                "nodes; lower one of them"
            )
        return
    ends = network.sender, network.receiver
    for account in np.flatnonzero(
        (network.activity >= most) & np.logical_or(*candidates(stages, settings))
    ):
        partners = ends[0][ends[1] == account], ends[1][ends[0] == account]
        if (nodes := len(distinct(np.array([account]), *partners))) > most:
            raise InputError(
                f"the sample of {network.accounts[account]} would have {nodes:,} nodes, past the "
                f"limit of {most:,}; set hops=2, which caps neighbours at max_neighbours"
            )
