"""Sparsified subgraph memory."""

from typing import Literal

import numpy as np

from cgl import api
from cgl.strategies.replay import Replay


class SSM(Replay):
    """From "Sparsified subgraph memory for continual graph representation learning" (Zhang, Song
    and Tao, 2022).

    It is plain replay, with each stored sample keeping a few of its neighbours and the edges among
    them: a subgraph of at most 1 + hops · neighbours nodes. The loss is the class-balanced L.

    Fields:
        memory_budget: How many centres the memory holds, for each of what `memory_per` names. Their
            neighbours come on top.
        ssm_hops: How many rings of neighbours a sample keeps.
        ssm_neighbours: How many nodes of each ring.
        ssm_sampler: Draw them `uniform`ly, or in proportion to their `degree`.
    """

    name = "ssm"
    display_name = "SSM"
    sample_kinds = ("node", "subgraph")

    class Fields(Replay.Fields):
        ssm_hops: int = api.Field(2, ge=1, le=10)
        ssm_neighbours: int = api.Field(5, ge=0)
        ssm_sampler: Literal["uniform", "degree"] = "uniform"

    def stored(self, samples: api.Samples, random: np.random.Generator) -> api.Samples:
        settings = self.settings

        def keep(degrees: np.ndarray) -> np.ndarray:
            chances = degrees / degrees.sum() if settings.ssm_sampler == "degree" else None
            count = min(settings.ssm_neighbours, len(degrees))
            return random.choice(len(degrees), count, replace=False, p=chances)

        graphs = [samples.subgraph(i, settings.ssm_hops, keep) for i in range(len(samples))]
        return self.stage_context.make_samples(graphs, samples.labels, samples.ids)
