"""Our default model of links beside DyGLib's GraphMixer and the authors' TPNet."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import sweep
from cgl.benchmarks.links.reading import read_rows
from cgl.io.edge_lists import EdgeList
from cgl.io.request import Data
from cgl.settings import parse_settings
from scripts.benchmark import peer_dyglib
from scripts.benchmark.timing import MISSES, at_least

_OURS = {"benchmark": "links", "protocol": "dyglib", "strategy": "naive"}
_FASTER = 10
#: By option: the model, and its further arguments.
_PEERS = {"dyglib": ("GraphMixer", []), "tpnet": ("TPNet", ["--use_random_projection"])}


class Peer(NamedTuple):
    """What `peer_dyglib` measured. Its seconds are those of training steps alone."""

    seconds: float
    steps: int
    epoch_steps: int
    epochs: list[tuple[float, float]]  # the seconds until each ended, and its validation AP
    limited: bool  # whether the time limit ended it


def checkout(name: str) -> Path:
    """The type of an option that names a peer's folder."""
    if not (Path(name) / peer_dyglib.SCRIPT).is_file():
        raise argparse.ArgumentTypeError(f"{name} has no {peer_dyglib.SCRIPT}")
    return Path(name).resolve()


def beside_peers(options: argparse.Namespace) -> Iterator[str]:
    """CPU seconds for an epoch, and to a validation AP, beside GraphMixer and TPNet.

    A peer's time is that of its training steps alone. Ours is that of a whole run, which also reads
    the data and scores all batches. Each round is reported by itself.
    """
    data = read_rows(Data(options.events))
    sweep.run_sequence(_OURS | {"epochs": 1})  # compiles
    for _ in range(options.rounds):
        ours = []
        for epochs in _lengths():
            start = time.process_time()
            ranks = sweep.run_sequence(_OURS | {"epochs": epochs}, options.events).ranks
            ours.append((seconds := time.process_time() - start, ap := validation_ap(ranks)))
            yield (
                f"{'SYNTHETIC. ' * data.synthetic}Ours, {epochs} epoch(s): validation AP {ap:.2f} "
                f"in {seconds:.1f} s of CPU time, {seconds / epochs:.1f} s for each"
            )
        for option, (name, arguments) in _PEERS.items():
            if folder := getattr(options, option):
                peer = _run_peer(folder, [f"--model_name={name}", *arguments], data, options)
                yield f"{name}: {epoch_line(peer)}"
                yield from (
                    f"{name}, to AP {ap:g}: {race_line(peer, ours, ap)}" for ap in options.ap
                )


def validation_ap(ranks: pd.DataFrame) -> float:
    """In percent, against random negatives: the mean over the batches."""
    batches = ranks[ranks["split"] == "val"].groupby("scored")
    scores = (each[["score", "negative_score"]].to_numpy() for _, each in batches)
    found = [average_precision_score([1, 0] * len(each), each.ravel()) for each in scores]
    return 100 * float(np.mean(found))


def epoch_line(peer: Peer) -> str:
    """The cost of an epoch, and the validation AP after each."""
    if not peer.steps:
        return "the time limit came before its first step"
    cost = f"{peer.seconds / peer.steps * peer.epoch_steps:.1f} s of CPU time for an epoch"
    if peer.steps < peer.epoch_steps:
        return f"about {cost}, estimated from the first {peer.steps} of {peer.epoch_steps} steps"
    return f"{cost}; validation AP {', '.join(f'{ap:.2f}' for _, ap in peer.epochs) or 'unknown'}"


def race_line(peer: Peer, ours: list[tuple[float, float]], target: float) -> str:
    """Who reached this validation AP, and after how many seconds."""
    own, theirs = (
        next((seconds for seconds, ap in runs if ap >= target), None)
        for runs in (ours, peer.epochs)
    )
    if theirs is not None:
        if own is None:
            return f"{theirs:.1f} s, and ours {MISSES} that AP"
        return f"{theirs:.1f} s against our {own:.1f} s, {at_least(theirs / own, _FASTER)}"
    cause = "the time limit came first" if peer.limited else "it ended without that AP"
    ended = f"{cause}, after {peer.seconds:.1f} s of training"
    if own is None:
        return f"{ended}; ours does not reach it either"
    verdict = "meets" if peer.seconds >= _FASTER * own else "says nothing of"
    bound = f"at least {peer.seconds / own:.1f}× ({verdict} {_FASTER}×)"
    return f"{ended}; ours takes {own:.1f} s, so {bound}"


def _lengths() -> list[int]:
    """1, 2, 4 and so on, up to our default epochs. Each is a run, since the schedule spans them."""
    default = parse_settings(_OURS).settled().training.epochs
    return [*(2**power for power in range((default - 1).bit_length())), default]


def _run_peer(
    folder: Path, arguments: list[str], data: EdgeList, options: argparse.Namespace
) -> Peer:
    command = [sys.executable, "-B", peer_dyglib.__file__, str(folder), str(max(options.ap))]
    command += [str(options.limit), *arguments, f"--dataset_name={options.settings_of}"]
    command += ["--load_best_configs", "--num_runs=1", "--gpu=-1"]
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    with tempfile.TemporaryDirectory() as home:
        _export(data, Path(home), options.settings_of)
        done = subprocess.run(
            command, cwd=home, env=os.environ | threads, capture_output=True, text=True, check=False
        )
    if done.returncode:
        raise RuntimeError(f"{folder}: its training failed:\n{done.stderr[-2000:]}")
    return Peer(**json.loads(done.stdout))


def _export(data: EdgeList, home: Path, name: str) -> None:
    """What the peers expect. Ids count from 1, times from 0, and nodes have no features."""
    for each in ("logs", "saved_models", "saved_results", f"processed_data/{name}"):
        (home / each).mkdir(parents=True)
    stem, rows = home / "processed_data" / name / f"ml_{name}", len(data.time)
    ids = np.arange(len(data.names)) if data.file_ids is None else data.file_ids
    ids = ids.argsort().argsort() + 1
    columns = {"u": ids[data.ends[0]], "i": ids[data.ends[1]], "ts": data.time - data.time[0]}
    pd.DataFrame(columns | {"label": 0, "idx": np.arange(1, rows + 1)}).to_csv(f"{stem}.csv")
    features = np.zeros((rows, 1)) if data.edge_x is None else data.edge_x
    np.save(f"{stem}.npy", np.pad(features, ((1, 0), (0, 0))))
    np.save(f"{stem}_node.npy", np.zeros((ids.max() + 1, 1)))
