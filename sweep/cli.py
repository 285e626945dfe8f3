"""What the commands have in common."""

import argparse
import io
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from cgl.common.errors import InputError
from cgl.io.request import CHOICES, OPTIONS, ROLES, Data
from sweep.execution.signals import stop

PROGRAM = "cgl-sweep"
_HELP = {
    "value_unit": "default: wei in the layouts of ethereum-etl and Etherscan's API, else ether",
    "time_unit": "of times that are numbers (default: s or ms, by their size)",
    "decimal": "the decimal mark, where the numbers leave it open",
    "date_order": "of dates such as 03/04/2018",
    "overlap": "for equal rows of different files that have no hashes: count them once, or all",
    "sides": "whether the sources and targets of timed edges are one set of nodes, or two",
    "direction": "of timed edges (default: directed, unless the layout says otherwise)",
}


def as_called(name: str) -> str:
    """How to type this subcommand, in the way in which the user started the running one."""
    by_program = sys.argv[0].startswith(f"{PROGRAM} ")  # as `sweep.command` leaves it
    return f"{PROGRAM} {name}" if by_program else f"python -m sweep.{name}"


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """`--data`, `--labels` and the options for reading them."""
    add = parser.add_argument_group("data").add_argument
    add(
        "--data",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="files, globs or folders of transactions, a node stream's folder, a static graph, or "
        "a list of timed edges (default: synthetic data)",
    )
    add("--labels", type=Path, metavar="FILE", help="address and label, or phishing addresses")
    add("--column", action="append", default=[], metavar="ROLE=NAME", help=", ".join(ROLES))
    for option, choices in CHOICES.items():
        add(f"--{option.replace('_', '-')}", choices=choices, help=_HELP[option])
    add("--chain", metavar="NAME", help="the one chain to read from a log of several")
    add("--token", metavar="SYMBOL|ADDRESS", help="the one token to read from a log of several")
    add(
        "--token-decimals",
        type=int,
        metavar="N",
        help="for amounts in a token's smallest unit, such as 6 for USDT",
    )
    add("--no-cache", action="store_true", help="neither use nor fill the cache of read files")


def add_plugin_option(parser: argparse.ArgumentParser) -> None:
    """`--plugin`"""
    text = "a strategy, model, benchmark or reader of your own"
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE|MODULE", help=text)


def data_of(args: argparse.Namespace) -> Data:
    """What those options say."""
    columns = {}
    for argument in args.column:
        role, equals, name = (part.strip() for part in argument.partition("="))
        if not equals or role in columns:
            raise InputError(f"--column {argument}: expected ROLE=NAME, once for each role")
        columns[role] = name
    options = {option: getattr(args, option) for option in OPTIONS}
    return Data(args.data, args.labels, columns=columns, cache=not args.no_cache, **options)


def exit_with(command: Callable[[], int]) -> NoReturn:
    """Run a command. Bad input, or a file that the system refuses, gets one message and exit 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has ± and ε
    signal.signal(signal.SIGTERM, stop)
    try:
        sys.exit(command())
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt as end:
        print("\nStopped. Whatever had finished is stored.", file=sys.stderr)
        sys.exit(128 + getattr(end, "number", signal.SIGINT))
