"""The store of trainings, on a real Ray."""

from types import SimpleNamespace

import numpy as np
import pytest

from cgl.learners.gnn.sharing import Trained
from sweep.execution.cluster import connect
from sweep.storage.trial import Family

pytestmark = pytest.mark.long


def test_the_store_keeps_what_is_likely_within_its_bound_and_frees_the_rest():
    with connect(None):
        import ray

        from sweep.execution.dataset_cache import _start_catalogue
        from sweep.execution.shared_training import SharedTrainings, WorkerStore

        catalogue, family = _start_catalogue(), Family("family", frozenset({1}))
        shared = SharedTrainings(catalogue, most_bytes=2000)

        def new_trial():
            return WorkerStore(catalogue, family, "processor")

        def held_after(key, likely, seconds=1.0):
            store = new_trial()
            store.put(key, Trained({"w": np.ones(1000, np.uint8)}, {}, seconds), likely)
            shared.add(SimpleNamespace(family=family), store.contribution)
            assert not store.contribution.trainings
            return "".join(filter(new_trial().get, "abcde"))

        assert held_after("a", likely=True) == "a"
        assert held_after("b", likely=False) == "ab"
        assert held_after("c", likely=True) == "ac"
        assert held_after("d", likely=True) == "cd"
        assert held_after("e", likely=True, seconds=1e-6) == "cd"  # training it again is quicker
        shared.release(lambda family: True)
        assert "c" in new_trial()
        shared.release(lambda family: False)
        assert shared.bytes == 0
        assert "c" not in new_trial()
        assert held_after("a", likely=True) == "a"
        ray.kill(catalogue)
        with pytest.raises(ray.exceptions.RayActorError):
            while True:  # until it has died
                ray.get(catalogue.get.remote(""))
        assert new_trial().get("a") is None
