"""Messages with no bias, from features narrower than a head, are not written out by the kernels.

No built-in GNN gives such messages to `pair_scores`, but a new one can.
"""

import numpy as np
import pytest

import sweep
from cgl.gnns.gatv2 import GATv2

pytestmark = pytest.mark.slow


def test_pair_scores_of_messages_without_a_bias_equal_those_of_torch(monkeypatch):
    def attention(self, layer, x):
        queries = layer.queries(x, "lin_r.weight", "lin_r.bias")
        messages = layer.messages(x, "lin_l.weight")
        return layer.softmax(layer.pair_scores(messages, queries, "att", "")), messages

    monkeypatch.setattr(GATv2, "_attention", attention)
    fields = {"gnn": "gatv2", "strategy": "naive", "stages": 2, "epochs": 2, "dropout": 0}
    fields |= {"width": 16, "heads": 2, "lr": 0.01, "weight_decay": 0.001}
    by_torch, by_kernels = (
        sweep.run_sequence(fields | {"engine": engine}).predictions["score"]
        for engine in ("torch", "compiled")
    )
    assert by_torch.std() > 0.01
    np.testing.assert_allclose(by_kernels, by_torch, atol=1e-4)
