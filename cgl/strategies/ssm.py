"""Sparsified subgraph memory."""

from dataclasses import replace
from typing import Literal

import numpy as np

from cgl import api
from cgl.strategies.replay import Replay


class SSMPerSample(Replay):
    """SSM with neighbours that are drawn for each kept sample, so that all get some.

    It is plain replay, with each stored sample keeping a few of its neighbours and the edges among
    them: a subgraph of at most 1 + hops · neighbours nodes. The loss is the class-balanced L. A
    whole graph, such as a molecule, has no centre, and so is kept as it is.

    Checked against:
        No public code has this form.

    Fields:
        memory_budget: How many centres the memory holds, for each of what `memory_per` names. Their
            neighbours come on top.
        ssm_hops: How many rings of neighbours a sample keeps.
        ssm_neighbours: How many nodes of each ring.
        ssm_sampler: Draw them `uniform`ly, or in proportion to their `degree`.
    """

    name = "ssm_per_sample"
    display_name = "SSM (per sample)"
    sample_kinds = ("node", "subgraph")

    class Fields(Replay.Fields):
        ssm_hops: int = api.Field(2, ge=1, le=10)
        ssm_neighbours: int = api.Field(5, ge=0)
        ssm_sampler: Literal["uniform", "degree"] = "uniform"

    def stored(self, samples: api.Samples, random: np.random.Generator) -> api.Samples:
        if samples.has_edge_features:  # a whole graph is not thinned, and its copy would lose them
            return samples
        settings = self.settings

        def keep(degrees: np.ndarray) -> np.ndarray:
            chances = degrees / degrees.sum() if settings.ssm_sampler == "degree" else None
            count = min(settings.ssm_neighbours, len(degrees))
            return random.choice(len(degrees), count, replace=False, p=chances)

        graphs = [samples.subgraph(i, settings.ssm_hops, keep) for i in range(len(samples))]
        return self.stage_context.make_samples(graphs, samples.labels, samples.ids)


class SSM(SSMPerSample):
    """From "Sparsified subgraph memory for continual graph representation learning" (Zhang, Song
    and Tao, 2022).

    Each stage stores one subgraph: random training nodes as its centres, a few neighbours that are
    drawn for all centres together, and all edges among these nodes. From the second stage on, the
    centres of all subgraphs, its own included, train beside the stage's nodes. The loss is the
    class-balanced L, but in a stage's e-th epoch each centre counts e times, except in the task
    scenario. Where samples are separate subgraphs, neighbours are drawn for each of them.

    Checked against:
        QueuQ/SSM 4ea59ea, on Cora. Over ten seeds ours has an ACC of 75.4 ± 9.9, and theirs
        74.1 ± 5.4. One difference remains: their class weights count all nodes of the graph,
        held-out ones too, and ours count those that train. With that changed in their code, five
        epochs at each of three stages from the same start and memory leave the weights within 6e-5.
        We follow the code, also where it looks unintended: in the growing weight of the centres,
        and in that `degree` never leaves the first ring. Its model and its one Adam take `gnn =
        "gcn_sum"` and `keep_optimiser = true`. Its task scenario and its mini-batches were not run.

    Fields:
        ssm_hops: How many times neighbours are drawn.
        ssm_neighbours: How many are drawn each time, for all centres of the stage together.
        ssm_sampler: `uniform` draws with replacement among the edges of the nodes drawn last.
            `degree` draws distinct neighbours of the centres, in proportion to their degree.
    """

    name = "ssm"
    display_name = "SSM"
    behaviour_version = 2
    task_defaults = {"node": {"ssm_neighbours": 0}}  # noqa: RUF012

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        replays = len(self.memory) and len(offered) and not self.settings.replay_in_memory
        chosen = super().select(stage, offered, random)
        self._centres = 0  # how many of the last samples have a growing weight
        if replays and self.memory.samples:
            chosen = (offered + self.memory.samples).class_balanced()
            self._centres = len(self.memory) if self.stage_context.tasks is None else 0
        return chosen

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        if not self._centres:
            return api.Lesson()
        return api.Lesson(weight_growth=np.arange(len(samples)) >= len(samples) - self._centres)

    def stored(self, samples: api.Samples, random: np.random.Generator) -> api.Samples:
        context = self.stage_context
        if context.step is None or not len(samples):
            return super().stored(samples, random)
        graph, centres = context.step.graph, samples.nodes
        kept = self.drawn(graph, centres, random)
        edges = np.stack(graph.adjacency[kept][:, kept].nonzero())
        small = api.NodeGraph.of(graph.x[kept], edges)
        small = replace(small, names=None if graph.names is None else graph.names[kept])
        step = api.Step(small, context.step.label[kept], np.arange(len(kept)), first_new=0)
        return context.nodes(np.searchsorted(kept, centres), step)

    def drawn(
        self, graph: api.NodeGraph, centres: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """The centres and the neighbours that stay, in order."""
        count, kept, ring = self.settings.ssm_neighbours, np.unique(centres), centres
        for _ in range(self.settings.ssm_hops if count else 0):
            if self.settings.ssm_sampler == "uniform":  # a self-loop counts among the edges
                ring = random.choice(graph.adjacency[ring].indices, count)
            elif len(ring := np.setdiff1d(graph.adjacency[centres].indices, kept)):
                degrees = np.diff(graph.adjacency.indptr)[ring]
                chances = degrees / degrees.sum()
                ring = random.choice(ring, min(count, len(ring)), replace=False, p=chances)
            kept = np.union1d(kept, ring)
        return kept
