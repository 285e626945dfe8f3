"""Say how far a sweep has come. It reads the folder and changes nothing, also while it runs."""

import argparse
from pathlib import Path

from sweep.cli import as_called, exit_with

__all__: list[str] = []


def _main() -> int:
    parser = argparse.ArgumentParser(prog=as_called("status"), description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a sweep's results folder")
    folder = parser.parse_args().folder
    from sweep.reporting.progress import status_text

    print(status_text(folder))
    return 0


if __name__ == "__main__":
    exit_with(_main)
