"""What the commands have in common."""

import argparse
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from cgl.errors import InputError


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """`--data` and `--labels`."""
    parser.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        help="a transaction file, a folder with transactions.* and labels.*, or a node stream's "
        "folder (default: synthetic data)",
    )
    parser.add_argument("--labels", type=Path, metavar="FILE", help="columns: address, label")


def exit_with(command: Callable[[], int]) -> NoReturn:
    """Run a command. Bad input, or a file that the system refuses, gets one message and exit 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has ± and ε
    try:
        sys.exit(command())
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("\nStopped. Whatever had finished is stored.", file=sys.stderr)
        sys.exit(130)
