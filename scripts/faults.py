"""Kill drivers, workers and nodes at random moments, and check that no result shows it.

    sudo python scripts/faults.py [--faults 20] [--seed 0]

A TPE sweep with a plug-in runs on a private cluster of a head and two worker nodes: once in peace,
and then again and again under fire, until all faults are spent. Exits with 1 if a prediction or a
choice of the search differs, or if a stored trial was run again. The data are SYNTHETIC.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from private_cluster import ADDRESS, PrivateCluster

GRID = """
plugins = ["reservoir.py"]
seeds = 3
sampler = "tpe"
budget = 8
[axes]
strategy = ["ewc", "kar", "reservoir"]
gnn = ["gcn", "gin"]
[search]
epochs = { low = 30, high = 200 }
lr = { low = 0.001, high = 0.03, log = true }
reservoir_size = [50, 200]
"""
KEY = ["trial", "trained", "scored", "split", "sample"]


class Sweep:
    """One results folder, and the driver that is filling it."""

    def __init__(self, cluster: PrivateCluster, home: Path, name: str) -> None:
        self._cluster, self._home, self.out = cluster, home, home / name
        self._marks: dict[Path, tuple[int, int]] = {}
        self.rewritten: set[Path] = set()
        self.start()

    def start(self) -> None:
        """Type the same command."""
        options = "--grid", self._home / "grid.toml", "--out", self.out, "--address", ADDRESS
        with (self._home / "log").open("a") as log:
            command = sys.executable, "-m", "sweep.run", *options, "--wait-for-nodes", 120
            self.driver = self._cluster.head.start(*command, stdout=subprocess.DEVNULL, stderr=log)

    def watch(self, seconds: float) -> bool:
        """Whether it still runs after this long. Each run of a trial would write its row anew."""
        deadline = time.monotonic() + seconds
        while True:
            running = self.driver.poll() is None
            for path in self.out.glob("trials.parquet/" + "[0-9a-f]" * 16 + ".parquet"):
                mark = path.stat().st_ino, path.stat().st_mtime_ns
                if self._marks.setdefault(path, mark) != mark:
                    self.rewritten.add(path)
            if not running or time.monotonic() > deadline:
                return running
            time.sleep(0.05)

    @property
    def stored(self) -> int:
        """How many trials it has stored."""
        return len(self._marks)

    def result(self) -> tuple[pd.DataFrame, Any]:
        """Wait for the end: all predictions, and every cell's search."""
        if self.watch(1800) or self.driver.returncode:
            sys.exit(f"the sweep did not finish:\n{(self._home / 'log').read_text()[-3000:]}")
        table = pd.read_parquet(self.out / "predictions.parquet", columns=[*KEY, "score"])
        cells = json.loads((self.out / "manifest.json").read_text())["cells"]
        return table.sort_values(KEY, ignore_index=True), cells


def strike(kind: str, sweep: Sweep, cluster: PrivateCluster, chance: random.Random) -> bool:
    """Whether there was such a thing to kill."""
    number = chance.randrange(len(cluster.workers))
    if kind == "driver":
        sweep.driver.kill()
        sweep.driver.wait()
        sweep.start()
        return True
    if kind == "node":
        cluster.workers[number].crash()
        cluster.start_worker(number)
        return True
    for process in cluster.workers[number].processes():
        with suppress(psutil.NoSuchProcess):
            if " stage " in " ".join(process.cmdline()):
                process.kill()
                return True
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    chance = random.Random(args.seed)
    kinds = (["worker", "driver", "worker", "driver", "node"] * args.faults)[: args.faults]
    chance.shuffle(kinds)
    with tempfile.TemporaryDirectory() as folder:
        (home := Path(folder)).joinpath("grid.toml").write_text(GRID)
        shutil.copy(Path(__file__).parents[1] / "examples" / "reservoir.py", home)
        with PrivateCluster(home, "--num-cpus=1", "--num-cpus=1") as cluster:
            predictions, cells = Sweep(cluster, home, "undisturbed").result()
            sound, rounds = True, 0
            while kinds:
                sweep, struck = Sweep(cluster, home, f"disturbed-{rounds}"), Counter[str]()
                while kinds:
                    goal = sweep.stored + chance.randrange(6)  # 0: while it is still recovering
                    while sweep.stored < goal and sweep.watch(0.05):
                        pass
                    if not sweep.watch(chance.uniform(0, 1)):
                        break
                    if strike(kinds[-1], sweep, cluster, chance):
                        print(f"killed a {kinds[-1]} at {sweep.stored} trials", flush=True)
                        struck[kinds.pop()] += 1
                found = sweep.result()
                same = found[0].equals(predictions) and found[1] == cells
                print(
                    f"After {dict(struck)}: {len(found[0]):,} predictions and all searches are "
                    f"{'the same' if same else 'NOT THE SAME'}; {len(sweep.rewritten)} of "
                    f"{sweep.stored} trials were stored twice"
                )
                sound, rounds = sound and same and not sweep.rewritten, rounds + 1
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
