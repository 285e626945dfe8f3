import itertools

import pytest

from sweep.grid import Grid
from sweep.perform import perform
from sweep.sources import Source
from sweep.store import open_store
from sweep.study import Study
from tests.commands import small_network


def _store(folder, fixed=None, network=None, name="grid", limit=None, fails=None, **options):
    """Train and store a grid's trials one by one, so that a test can stop or fail any of them."""
    network = network or small_network()
    fixed = {"stages": 4, "epochs": 2} | (fixed or {})
    fixed = {key: value for key, value in fixed.items() if key not in options.get("search", {})}
    grid = Grid.parse({"seeds": 2, "fixed": fixed} | options)
    source = Source.of(name, network, grid.benchmark)
    study = Study(name, grid, {"": source}, folder)
    with open_store(folder, study.manifest) as store:
        schedule = study.schedule()
        for trial in itertools.islice(iter(schedule.take, None), limit):
            centres = trial.settings.method.centres
            dataset = source.benchmark.build(trial.settings, centres, trial.seed)
            store.add_samples(trial.dataset_key, dataset.members())
            failing = fails and fails(trial)
            record = trial.failure("diverged") if failing else perform(trial, dataset, "cpu")
            store.add(record)
            schedule.finish(record.row)
        study.manifest.cells = [run.entry for run in schedule.runs]
        store.write_manifest(study.manifest)
    return folder


@pytest.fixture(scope="session")
def store():
    return _store
