"""Jobs in forked processes."""

import os
import sys

import pytest

from cgl.common.errors import InputError
from sweep.storage.parallel import in_parallel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("sweep.storage.parallel._cores", lambda: 2)


def test_results_come_in_order_from_other_processes():
    jobs = [lambda number=number: (number, os.getpid()) for number in range(9)]
    numbers, processes = zip(*in_parallel(jobs, 4), strict=True)
    assert numbers == tuple(range(9))
    assert os.getpid() not in processes and len(set(processes)) <= 2
    assert {process for _, process in in_parallel(jobs, 1)} == {os.getpid()}


def test_the_first_error_reaches_the_caller():
    def refuse(name):
        raise InputError(f"{name}: is damaged")

    with pytest.raises(InputError, match=r"^one: is damaged$"):
        in_parallel([int, lambda: refuse("one"), lambda: refuse("two")], 2)
