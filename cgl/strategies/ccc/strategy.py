"""Condensation-concatenation-based continual learning."""

from typing import Literal

import numpy as np

from cgl import api

_CGC = ("cgc_tau", "cgc_augment")


class CCC(api.Strategy):
    """Append the most similar condensed node's embedding to each node within k hops of a change.

    Each past graph is condensed with CGC (Gao et al., 2025), and an EvolveGCN (Pareja et al., 2020)
    embeds the condensed graphs. The classifier reads [nodes, width + ccc_width] inputs, and the
    loss is L.

    CGC uses the training labels alone. Each class gets condensed nodes in proportion to its size,
    and at least one. Each is the mean of a cluster of rows of Â²X, and the weight of an edge
    between two is their cosine. Its linear probe has a slight ridge penalty, its spectral embedding
    has at most 16 directions, each scaled by its singular value, and it holds the propagated
    features as dense rows.

    The EvolveGCN trains on the CPU, on all condensed graphs in order, with the cross-entropy of a
    linear classifier. Its GRU grows with the square of its inputs, so more features than
    `ccc_width` first pass through a learned projection. Its output on the last graph gives the
    historical embeddings, which stay fixed while a stage trains. Nodes are matched by their cosine
    in Â²X, and a node with no match gets zeros, as all do in the first stage. The paper leaves
    these details open, and all defaults but CGC's two are our choice.

    Fields:
        ccc_history: Which nodes get a historical embedding: those in the `region` of change, `all`,
            or `none`, which equals naive.
        ccc_edge_threshold: Two condensed nodes are joined if their cosine is at least this.
        ccc_match_threshold: A node takes its most similar condensed node's embedding only if their
            cosine exceeds this.
        ccc_encoder: EvolveGCN-H, EvolveGCN-O, or a GCN whose weights do not evolve.
        ccc_update: Whether the encoder trains on at each stage. If it is `frozen` after the first,
            only its GRU moves the embeddings.
        ccc_condenser: Condense with CGC, or keep random training nodes.
        ccc_hops: k, the reach of the region of change.
        ccc_ratio: The condensed nodes, as a share of the training nodes. CGC's own 0.001 would
            leave Cora one node.
        ccc_max_nodes: The most condensed nodes that one graph gets.
        ccc_width: The width of the encoder and of the historical embeddings.
        ccc_epochs: The encoder's epochs at each stage.
        ccc_lr: The encoder's learning rate.
        cgc_tau: The temperature of the weights in a cluster's mean.
        cgc_augment: How many further rows of ÂX join the clustering, as a share of the training
            nodes.
    """

    name = "ccc"
    display_name = "CCC"
    sample_kinds = ("node",)
    needs_shared_graph = (
        "it condenses a graph of labelled nodes, and samples there are subgraphs; "
        "benchmark = nodes reads the same transactions as a node stream"
    )

    scratch_attributes = ("_recalled",)

    class Fields(api.Fields):
        ccc_history: Literal["region", "all", "none"] = "region"
        ccc_edge_threshold: float = api.Field(0.8, gt=0, le=1)
        ccc_match_threshold: float = api.strength(0.5, 0.3, 0.9, log=False, ge=-1, le=1)
        ccc_encoder: Literal["evolve_h", "evolve_o", "static"] = "evolve_h"
        ccc_update: Literal["continue", "frozen"] = "continue"
        ccc_condenser: Literal["cgc", "random"] = "cgc"
        ccc_hops: int = api.Field(2, ge=0, le=100)
        ccc_ratio: float = api.Field(0.1, gt=0, le=1)
        ccc_max_nodes: int = api.Field(500, ge=1, le=10_000)
        ccc_width: int = api.Field(32, ge=1, le=1024)
        ccc_epochs: int = api.Field(20, ge=1, le=10**6)
        ccc_lr: float = api.Field(0.01, gt=0)
        cgc_tau: float = api.Field(10.0, gt=0)
        cgc_augment: float = api.Field(0.55, ge=0, le=10)

    unused_fields = (
        ({"ccc_history": ["none"]}, sorted(set(Fields.model_fields) - {"ccc_history"})),
        ({"ccc_history": ["all"]}, ["ccc_hops"]),
        ({"ccc_condenser": ["random"]}, _CGC),
    )

    def __init__(self, settings: api.VisibleFields) -> None:
        from cgl.strategies.ccc.history import History  # imports torch and scikit-learn

        super().__init__(settings)
        self.history = History(settings)
        self._recalled = np.empty((0, 0), np.float32)

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        settings, context = self.settings, self.stage_context
        if settings.ccc_history == "none" or (step := context.step) is None:
            return offered
        if context.previous is not None:
            self.history.add(context.previous, context)
        region = (
            np.arange(len(step.label))
            if settings.ccc_history == "all"
            else step.graph.within(settings.ccc_hops, step.changed)
        )
        self._recalled = np.zeros((len(step.label), settings.ccc_width), np.float32)
        self._recalled[region] = self.history.recall(step.graph, region)
        return offered

    def extra_input_width(self) -> int:
        return 0 if self.settings.ccc_history == "none" else self.settings.ccc_width

    def extra_inputs(self, samples: api.Samples) -> np.ndarray:
        return self._recalled[samples.nodes]

    def kept(self) -> int:
        return len(self.history)
