"""Time the `torch` and `graphed` engines beside stock PyG on one GPU, alone and packed. No Ray.

    python scripts/benchmark_gpu.py [--data PATH] [--labels FILE] [--packed 1 4 8]

Exits with 1 if `graphed` misses its target.
"""

import argparse
import multiprocessing
import sys
import time
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate
from training_loops import step_times, training_sets, verdict

from cgl.api.datasets import Dataset
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.data.request import Data
from cgl.data.transactions.files import load_network
from cgl.settings import Settings, parse_settings
from cgl.training.loop import run_sequence

TARGET = 10


def packed_trial(dataset: Dataset, settings: Settings, device: str, barrier: Any) -> float:
    """The seconds of one whole trial, begun together with the others."""
    run_sequence(dataset, settings.changed(epochs=1), 0, device)
    barrier.wait()
    start = time.perf_counter()
    run_sequence(dataset, settings, 0, device)
    return time.perf_counter() - start


def trials_an_hour(dataset: Dataset, settings: Settings, device: str, count: int) -> float:
    """With `count` processes on the device."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(count) as pool:
        jobs = [(dataset, settings, device, manager.Barrier(count))] * count
        return 3600 * count / max(pool.starmap(packed_trial, jobs, chunksize=1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--epochs", type=int, default=50, help="for `graphed`, in each stage")
    parser.add_argument("--packed", type=int, nargs="+", default=[1, 4, 8], metavar="N")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    torch.set_num_threads(1)
    benchmark = PhishingBenchmark(load_network(Data(args.data, args.labels)))
    stages, rows = training_sets(benchmark, "reappearing"), []
    epochs = {"stock": 1, "torch": 1, "graphed": args.epochs}
    for gnn in ("gcn", "gin", "gat", "gatv2"):
        ms = step_times(gnn, stages, epochs, args.device, rounds=1)
        rows.append([gnn, *ms.values(), verdict(ms["stock"] / ms["graphed"], TARGET)])
    print(f"{args.data or 'SYNTHETIC data'}, on {args.device}")
    print(text := tabulate(rows, ["", *(f"{way} ms" for way in epochs), "graphed"], floatfmt=".3f"))
    settings = parse_settings(
        {"protocol": "paper", "component": "largest", "engine": "graphed", "epochs": args.epochs}
    )
    dataset = benchmark.build(settings.benchmark.fields, "reappearing", seed=0)
    for count in args.packed:
        rate = trials_an_hour(dataset, settings, args.device, count)
        print(f"{count} at a time: {rate:.0f} trials an hour (KAR, GCN, {args.epochs} epochs)")
    return int("MISSES" in text)


if __name__ == "__main__":
    sys.exit(main())
