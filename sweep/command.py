"""Ablation sweeps for continual learning on growing graphs."""

import argparse
import sys
from importlib import import_module
from typing import NoReturn

from cgl import __version__
from cgl.common.errors import unknown
from sweep.cli import PROGRAM, exit_with

__all__: list[str] = []
#: Each is the module of that name, which `python -m` can run too.
COMMANDS = {
    "run": "run a grid, or continue it, and print its tables",
    "status": "say how far a sweep has come",
    "report": "make the tables, figures and report of stored sweeps",
    "describe": "show how data are read, and how they fall into stages",
    "predict": "rank accounts, nodes or links with the setting that a sweep chose",
    "check": "check a plug-in or a GPU on small data",
}


def main() -> NoReturn:
    """The command `cgl-sweep`. It reads its first argument, and a subcommand reads the others."""
    listed = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        usage="%(prog)s [-h] [--version] COMMAND [OPTION ...]",
        description=f"{__doc__}\n\ncommands:\n{listed}",
        epilog=f"`{PROGRAM} COMMAND --help` lists the options of a command.\n"
        f"`{PROGRAM} run --grid quick` gives a first table, on synthetic data.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    name = next(iter(parser.parse_known_args(sys.argv[1:2])[1]), "")
    if not name or name.startswith("-"):
        parser.error(f"begin with a command: {', '.join(COMMANDS)}")
    if name not in COMMANDS:
        parser.error(unknown("command", name, COMMANDS))
    sys.argv[:2] = [f"{PROGRAM} {name}"]
    exit_with(import_module(f"sweep.{name}")._main)
