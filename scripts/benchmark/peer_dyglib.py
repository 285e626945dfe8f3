"""Time the training script of a DyGLib checkout, or of one derived from it, for `dyglib`.

It runs in a process of its own, in a folder with the peer's `processed_data`. The script runs as it
is, but on one thread and without Weights & Biases. It needs tqdm, pandas and scikit-learn.
"""

import json
import logging
import math
import random
import re
import runpy
import signal
import sys
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest import mock

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

SCRIPT, BATCH = "train_link_prediction.py", 200


class Stop(BaseException):
    """The limit or the AP is reached."""


class Clock:
    """Counts the CPU time of training steps alone, and reads the peer's output as a file would."""

    def __init__(self, target: float) -> None:
        self.target, self.seconds, self.steps, self.epoch_steps = target, 0.0, 0, 0
        self.epochs: list[tuple[float, float]] = []  # the seconds so far, and the validation AP
        self._since = time.process_time()

    def step(self, *_: object) -> None:
        """After each step of the optimiser."""
        now = time.process_time()
        self.seconds, self.steps, self._since = (
            self.seconds + now - self._since,
            self.steps + 1,
            now,
        )

    def write(self, text: str) -> None:
        """A peer logs just before each epoch, so its preparing and its scoring are not counted."""
        self._since = time.process_time()
        if found := re.match(r"The training dataset has (\d+)", text):
            self.epoch_steps = math.ceil(int(found[1]) / BATCH)
        if found := re.match(r"validate average_precision, ([\d.]+)", text):
            self.epochs.append((self.seconds, round(100 * float(found[1]), 2)))
            if self.epochs[-1][1] >= self.target:
                raise Stop

    def flush(self) -> None:
        """Nothing is held back."""


def timed(checkout: Path, arguments: list[str], target: float, limit: float) -> dict[str, object]:
    """`limit` is in CPU seconds, and covers all that the script does."""
    clock, sample, limited = Clock(target), random.sample, []

    def stop(*_: object) -> None:
        limited.append(True)
        raise Stop

    logging.basicConfig(stream=clock, format="%(message)s", level=logging.INFO)
    torch.optim.Adam([torch.zeros(1)]).step()  # its first use imports much of torch
    register_optimizer_step_post_hook(clock.step)
    torch.set_num_threads(1)
    sys.path[0], sys.argv[1:] = str(checkout), [*arguments, f"--batch_size={BATCH}"]
    sys.modules["wandb"] = mock.MagicMock()
    signal.signal(signal.SIGPROF, stop)
    with (
        mock.patch("torch.set_num_threads"),
        # Up to Python 3.10 it took a set, and made this tuple of it.
        mock.patch("random.sample", lambda among, k: sample(tuple(among), k)),
        redirect_stdout(clock),  # type: ignore[type-var]
        suppress(Stop, SystemExit),
    ):
        signal.setitimer(signal.ITIMER_PROF, limit)
        runpy.run_path(str(checkout / SCRIPT), run_name="__main__")
    signal.setitimer(signal.ITIMER_PROF, 0)
    if not (limited or clock.epochs):
        sys.exit(f"{checkout / SCRIPT} ended, and logged no validation AP")
    counts = {name: getattr(clock, name) for name in ("seconds", "steps", "epoch_steps", "epochs")}
    return counts | {"limited": bool(limited)}


if __name__ == "__main__":
    folder, ap, seconds, *rest = sys.argv[1:]
    print(json.dumps(timed(Path(folder), rest, float(ap), float(seconds))))
