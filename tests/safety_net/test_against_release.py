"""Every engine gives the predictions that the last release gave, up to rounding."""

import json
from pathlib import Path

import numpy as np
import pytest

from cgl.settings import schema_of
from sweep.config.grid_files import declarations
from tests.safety_net.cases import CASES, upgraded
from tests.safety_net.running import RECORDED, TOLERANCE, chances, plugins_of, write_data

pytestmark = pytest.mark.slow

RELEASED = json.loads(RECORDED.read_text())


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("release"))


def without_unread(fields):
    """The upgrade step for a strategy's field that has no effect, which is now refused."""
    schema = schema_of(declarations(plugins_of(fields), Path()))
    own = {
        name for part in schema.parts.values() if part.kind == "strategy" for name in part.fields
    }
    unread = own & schema.parse(fields).idle_fields()
    return {name: value for name, value in fields.items() if name not in unread}


@pytest.mark.parametrize(
    ("name", "engine"), [(name, engine) for name, case in CASES.items() for engine in case.engines]
)
def test_a_trial_predicts_what_the_release_did(name, engine, synthetic):
    found = chances(without_unread(upgraded(CASES[name].fields)), engine, synthetic)
    np.testing.assert_allclose(found, RELEASED[name], rtol=0, atol=TOLERANCE)
