"""Time the engines beside a stock PyG training loop, in one run, on one thread.

    python scripts/benchmark.py [--data PATH] [--labels FILE] [--whole] [--avalanche PYTHON]

All train on KAR's training sets of all ten stages, with edges kept. Exits with 1 if a target is
missed. Run it on an idle machine, and compare ratios rather than times.
"""

import argparse
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from tabulate import tabulate
from training_loops import (
    CLASSES,
    FEATURES,
    as_data_list,
    multiply_rate,
    step_times,
    training_sets,
    verdict,
)

from cgl.api.datasets import Dataset
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.data.graphs import Graphs
from cgl.data.request import Data
from cgl.data.transactions.files import load_network
from cgl.engines.compiled.batch import prepare
from cgl.engines.modes import one_fast_thread
from cgl.models import initial_state
from cgl.settings import parse_settings, schema_of
from cgl.training.loop import run_sequence
from sweep.execution.memory import peak_gigabytes
from sweep.execution.run_trial import run_trial
from sweep.storage.parquet import SCHEMAS
from sweep.storage.trial import Trial
from sweep.storage.writer import Store

COMPILED_TARGETS = {"gcn": 25, "gin": 20, "gat": 10, "gatv2": 10, "sage": 15}
TORCH_TARGET, WHOLE_SHARE, MEMORY_TARGET_GB = 1.5, 0.8, 1
STRATEGIES = ("naive", "ewc", "lwf", "twp", "kar", "retraining")
# Per stage, so that each takes a like time. `targets` is `compiled` with a target for each sample.
EPOCHS = {"stock": 2, "torch": 2, "compiled": 20, "targets": 20}


def peak_memory(dataset: Dataset) -> float:
    """This process's peak gigabytes after the heaviest kind of trial on each GNN and engine."""
    for name in ("compiled", "torch"):
        for gnn in COMPILED_TARGETS:
            values = {"gnn": gnn, "engine": name, "strategy": "retraining", "epochs": 1}
            run_sequence(dataset, parse_settings(values), seed=0)
    return peak_gigabytes()


def flops(gnn: str, stages: list[Graphs]) -> float:
    """Of the dense products in the kernels' mean step: three for a matrix, two in layer one."""
    graphs, nodes = sum(map(len, stages)), sum(len(each.x) for each in stages)
    mixing = sum(len(prepare(each, "gat").mixing) for each in stages)
    total = 0
    for name, value in initial_state(parse_settings({"gnn": gnn}), FEATURES, CLASSES, 0).items():
        if value.ndim == 2:
            rows = nodes if name.startswith("conv") else graphs
            rows = mixing if gnn == "gatv2" and "lin_r" in name else rows
            total += 2 * rows * value.size * (2 if value.shape[1] == FEATURES else 3)
    return total / sum(len(range(0, len(each), 32)) for each in stages)


def whole_trial(benchmark: PhishingBenchmark, gnn: str, strategy: str) -> float:
    """Milliseconds for each step of a 300-epoch trial, with importances, scoring and storing."""
    fields = {
        "protocol": "paper",
        "component": "largest",
        "gnn": gnn,
        "strategy": strategy,
        "engine": "compiled",
    }
    settings = parse_settings(fields)
    dataset = benchmark.build(settings.benchmark.fields, settings.strategy.declared.centres, seed=0)
    run_sequence(dataset, settings.changed(epochs=1), seed=0)  # compiles
    with tempfile.TemporaryDirectory() as folder:
        for table in SCHEMAS:
            Path(folder, f"{table}.parquet").mkdir()
        start = time.perf_counter()
        record = run_trial(Trial.plan("", "confirm", settings, 0), dataset, "cpu")
        Store(Path(folder)).add(record)
        return 1000 * (time.perf_counter() - start) / record.row["steps"]


def whole_trials(benchmark: PhishingBenchmark, ratios: dict[str, float]) -> str:
    """Beside the stock loop on each strategy's own samples, which pays for no penalty or score."""
    rows = []
    for gnn, target in COMPILED_TARGETS.items():
        stock, row = {}, [gnn]
        for strategy in STRATEGIES:
            centres = schema_of().parts["strategy", strategy].centres
            if centres not in stock:
                stages = training_sets(benchmark, centres)
                stock[centres] = step_times(gnn, stages, {"stock": 1}, "cpu", 2)["stock"]
            ratio = stock[centres] / whole_trial(benchmark, gnn, strategy)
            row.append(f"{verdict(ratio, WHOLE_SHARE * target)}, {ratio / ratios[gnn]:.0%}")
        rows.append(row)
    return "Whole trials, and their share of the ratio above\n" + tabulate(rows, ["", *STRATEGIES])


def avalanche(python: str, stages: list[Graphs], ours: dict[str, float]) -> str:
    """The peer, in an environment of its own."""
    script = Path(__file__).with_name("peer_avalanche.py")
    done = subprocess.run(
        [python, script],
        input=pickle.dumps([as_data_list(graphs) for graphs in stages]),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(script.parents[1])},
        check=True,
    )
    rows = [
        [gnn, *(f"{ms:.2f} ms ({ms / ours[gnn]:.0f}× compiled)" for ms in times.values())]
        for gnn, times in json.loads(done.stdout.splitlines()[-1]).items()
    ]
    return tabulate(rows, ["Avalanche", "naive", "EWC"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--device", default="cpu", help="for the stock loop and the torch engine")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--whole", action="store_true", help="time whole trials too")
    parser.add_argument("--avalanche", metavar="PYTHON", help="see peer_avalanche.py")
    args = parser.parse_args()
    torch.set_num_threads(1)
    benchmark = PhishingBenchmark(load_network(Data(args.data, args.labels)))
    heaviest = benchmark.build(
        parse_settings({"protocol": "paper", "component": "largest"}).benchmark.fields,
        "all",
        seed=0,
    )
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        memory = fresh.apply(peak_memory, [heaviest])
    with one_fast_thread():
        rate = multiply_rate()

    stages = training_sets(benchmark, "reappearing")
    nodes = 32 * sum(len(each.x) for each in stages) / sum(map(len, stages))
    print(f"{args.data or 'SYNTHETIC data'}: {nodes:.0f} nodes a batch, on {args.device}")
    times = {g: step_times(g, stages, EPOCHS, args.device, args.rounds) for g in COMPILED_TARGETS}
    rows = [
        [
            gnn,
            *ms.values(),
            verdict(ms["stock"] / ms["torch"], TORCH_TARGET),
            verdict(ms["stock"] / ms["compiled"], COMPILED_TARGETS[gnn]),
            f"{ms['stock'] / ms['targets']:.1f}×",
            f"{flops(gnn, stages) / ms['compiled'] / 1e6 / rate:.0%}",
        ]
        for gnn, ms in times.items()
    ]
    headers = ["", *(f"{way} ms" for way in EPOCHS), *list(EPOCHS)[1:], f"of {rate:.0f} GFLOP/s"]
    parts = [tabulate(rows, headers, floatfmt=".3f")]
    kept = "under" if memory < MEMORY_TARGET_GB else "MISSES"
    parts.append(f"Peak memory of a training process: {memory:.2f} GB ({kept} {MEMORY_TARGET_GB})")
    if args.whole:
        parts.append(
            whole_trials(benchmark, {g: t["stock"] / t["compiled"] for g, t in times.items()})
        )
    print(text := "\n\n".join(parts), flush=True)
    if args.avalanche:
        print(avalanche(args.avalanche, stages, {g: t["compiled"] for g, t in times.items()}))
    return int("MISSES" in text)


if __name__ == "__main__":
    sys.exit(main())
