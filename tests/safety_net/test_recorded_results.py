"""Trial ids and predictions stay what they were when they were recorded."""

import json

import numpy as np
import pytest

from tests.safety_net.cases import CASES, RECORDED, machine, result, write_data

pytestmark = pytest.mark.slow

STORED = json.loads(RECORDED.read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("recorded"))


@pytest.mark.parametrize("name", CASES)
def test_a_trial_gives_what_was_recorded(name, folder):
    found, recorded = result(CASES[name], folder), dict(STORED[name])
    np.testing.assert_allclose(found.pop("scores"), recorded.pop("scores"), atol=5e-3)
    if machine() != STORED["machine"] or "exactly" not in recorded:
        del found["exactly"]
        recorded.pop("exactly", None)
    assert found == recorded
