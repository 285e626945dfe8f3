"""Every engine gives the predictions that the last release gave, up to rounding."""

import json

import numpy as np
import pytest

from tests.safety_net.cases import CASES, upgraded
from tests.safety_net.running import RECORDED, TOLERANCE, chances, write_data

pytestmark = pytest.mark.slow

RELEASED = json.loads(RECORDED.read_text())


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("release"))


@pytest.mark.parametrize(
    ("name", "engine"), [(name, engine) for name, case in CASES.items() for engine in case.engines]
)
def test_a_trial_predicts_what_the_release_did(name, engine, synthetic):
    found = chances(upgraded(CASES[name].fields), engine, synthetic)
    np.testing.assert_allclose(found, RELEASED[name], rtol=0, atol=TOLERANCE)
