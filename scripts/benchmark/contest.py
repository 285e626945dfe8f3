"""Run our trials and other loops on the same samples, in turns."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import sweep
from scripts.benchmark.timing import ROOT, Measured, medians, own_process
from scripts.benchmark.trials import Job, timed, warm_up

Way = Callable[[], Measured]


class Contest(ExitStack):
    """Each checkout has a process of its own, which keeps its compiled code from job to job."""

    def __init__(self, rounds: int, against: Path | None = None) -> None:
        super().__init__()
        self.rounds = rounds
        checkouts = {"ours": ROOT} | ({"against": against} if against else {})
        self._processes = {n: self.enter_context(own_process(p)) for n, p in checkouts.items()}

    def run(self, jobs: Mapping[str, Job], others: Mapping[str, Way]) -> dict[str, Measured]:
        """The medians of each job and other loop. Those of the other checkout end in ` against`."""
        ways, pending = dict(others), []
        for name, job in jobs.items():
            for side, process in self._processes.items():
                pending.append(process.submit(warm_up, job))
                ways[name if side == "ours" else f"{name} against"] = partial(_in, process, job)
        for each in pending:
            each.result()
        return medians(ways, self.rounds)


def _in(process: ProcessPoolExecutor, job: Job) -> Measured:
    return process.submit(timed, job).result()


@contextmanager
def exported(job: Job, centres: str = "new") -> Iterator[Path]:
    """A folder with the samples that the job's benchmark offers to such a strategy."""
    with tempfile.TemporaryDirectory() as folder:
        job = job.but(strategy=f"export_{centres}", export_folder=folder, engine="torch")
        with own_process() as process:  # or later processes would inherit the peak of its memory
            process.submit(_export, job).result()
        yield Path(folder)


def _export(job: Job) -> None:
    plugin = Path(__file__).with_name("export.py")
    sweep.run_sequence(job.fields, sweep.Data(job.data, job.labels), plugins=plugin)


def peer(python: str, name: str, *arguments: object) -> Measured:
    """Run `peer_NAME.py` in another environment."""
    line = [python, "-m", f"scripts.benchmark.peer_{name}", *map(str, arguments)]
    printed = subprocess.check_output(line, cwd=ROOT, env=os.environ | {"DGLBACKEND": "pytorch"})
    return json.loads(printed.splitlines()[-1])
