"""The fields that only some strategies read. docs/strategies.md and docs/streams.md give them."""

from typing import Literal

from pydantic import Field

from cgl.checked import Checked


class StrategySettings(Checked):
    """Each strategy names those that it reads in its `fields`."""

    train_nodes: Literal["touched", "new", "region", "all"] = "touched"
    region_hops: int = Field(2, ge=0, le=100)
    kar_balance: Literal["weight", "cut"] = "weight"

    importance: Literal["sample", "batch"] = "sample"
    importance_nodes: int = Field(128, ge=1)
    # These strengths were calibrated on validation data: see docs/strategies.md.
    ewc_lambda: float = Field(1e4, ge=0)
    lwf_lambda: float = Field(0.01, ge=0)
    lwf_temperature: float = Field(2.0, gt=0)
    twp_lambda_loss: float = Field(1e4, ge=0)
    twp_lambda_topology: float = Field(1e6, ge=0)
    twp_beta: float = Field(0.0, ge=0)

    mas_lambda: float = Field(1.0, ge=0)
    gem_memory: int = Field(100, ge=1)
    gem_margin: float = Field(0.5, ge=0)
    ergnn_budget: int = Field(100, ge=1)
    ergnn_sampler: Literal["cm", "mf", "random"] = "cm"
    ergnn_distance: float = Field(0.5, gt=0)

    continualgnn_detect: Literal["bfs", "simple"] = "bfs"
    continualgnn_ratio: float = Field(0.8, ge=0, le=1)
    continualgnn_memory: int = Field(250, ge=0)
    continualgnn_lambda: float = Field(80.0, ge=0)
    continualgnn_p: float = Field(1.0, ge=0)
    continualgnn_alpha: float = Field(0.0, ge=0)

    ccc_history: Literal["region", "all", "none"] = "region"
    ccc_encoder: Literal["evolve_h", "evolve_o", "static"] = "evolve_h"
    ccc_condenser: Literal["cgc", "random"] = "cgc"
    ccc_update: Literal["continue", "frozen"] = "continue"
    ccc_hops: int = Field(2, ge=0, le=100)
    ccc_ratio: float = Field(0.1, gt=0, le=1)
    ccc_max_nodes: int = Field(500, ge=1, le=10_000)
    ccc_edge_threshold: float = Field(0.8, gt=0, le=1)
    ccc_match_threshold: float = Field(0.5, ge=-1, le=1)
    ccc_width: int = Field(32, ge=1, le=1024)
    ccc_epochs: int = Field(20, ge=1, le=10**6)
    ccc_lr: float = Field(0.01, gt=0)
    cgc_tau: float = Field(10.0, gt=0)
    cgc_augment: float = Field(0.55, ge=0, le=10)
