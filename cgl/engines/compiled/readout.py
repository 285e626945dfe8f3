"""The end that GCN, GAT and GATv2 share: mean pooling and a linear classifier."""

from numpy import ndarray

from cgl.engines.compiled.batch import Batch, Work, take, zeros
from cgl.engines.compiled.dense import Linear, linear, linear_back
from cgl.engines.compiled.messages import pool, pool_back
from cgl.engines.compiled.simd import kernel


@kernel
def readout(batch: Batch, h: ndarray, w: Linear, work: Work) -> tuple[ndarray, ndarray]:
    """The logits, and the pooled rows that they came from."""
    pooled = take(work, len(batch.node_ptr) - 1, h.shape[1])
    pool(batch, h, True, pooled, 0)
    return linear(pooled, w.weight, w.bias, work), pooled


@kernel
def readout_back(
    batch: Batch, pooled: ndarray, w: Linear, dw: Linear, g: ndarray, work: Work
) -> ndarray:
    dh = zeros(work, len(batch.x), pooled.shape[1])
    pool_back(batch, linear_back(pooled, w, dw, g, work), True, dh, 0)
    return dh
