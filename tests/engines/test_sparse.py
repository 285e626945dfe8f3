from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array

from cgl.common.sparse import Sparse
from cgl.engines.modes import deterministic
from cgl.tasks.node import batches as node_batches
from tests.benchmarks.classes import graphs


def matrix_and_dense(rows, columns, density, seed=0):
    rng = np.random.default_rng(seed)
    matrix = random_array((rows, columns), density=density, format="csr", dtype="f", rng=rng)
    return matrix, rng.standard_normal((columns, 3), np.float32)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([0, 0.2, 1]), st.integers(0, 99))
def test_the_ordered_product_equals_scipys(rows, columns, density, seed):
    matrix, dense = matrix_and_dense(rows, columns, density, seed)
    found = Sparse(matrix, "cpu").ordered_product(torch.from_numpy(dense))
    np.testing.assert_allclose(found, matrix @ dense, atol=1e-5)


@pytest.mark.gpu
def test_products_and_their_gradients_repeat_in_the_deterministic_mode():
    matrix, dense = matrix_and_dense(2000, 2000, 0.25)
    sparse, x = Sparse(matrix, "cuda"), torch.tensor(dense, device="cuda", requires_grad=True)
    with deterministic(True):
        first, *others = (torch.autograd.grad((sparse @ x).square().sum(), x)[0] for _ in range(20))
    assert all(first.equal(each) for each in others)
    np.testing.assert_allclose(first.cpu(), 2 * matrix.T @ (matrix @ dense), rtol=1e-3, atol=0.1)


@pytest.mark.parametrize("strategy", ["twp_formula", "gem"])
@pytest.mark.parametrize("gnn", ["gcn", "gat", "gin", "sage"])
def test_weights_stored_by_column_give_the_very_same_results(gnn, strategy, monkeypatch):
    data = graphs.small_graph()
    data = replace(data, x=csr_array(data.x * (data.x > 1)))
    fields = {"gnn": gnn, "strategy": strategy, "width": 16, "weight_decay": 0.01, "twp_beta": 0.1}
    by_row = graphs.run(data, **fields)
    monkeypatch.setattr(node_batches, "_LARGE", 1)
    np.testing.assert_equal(graphs.run(data, **fields).state, by_row.state)


def test_a_product_takes_nothing_from_the_memory_that_it_writes_to():
    matrix = csr_array(np.diag([0, 2, 0]).astype(np.float32))
    for _ in range(20):
        torch.full((3, 64), torch.nan)  # which the allocator hands out again
        assert (Sparse(matrix, "cpu") @ torch.ones(3, 64)).sum() == 128
