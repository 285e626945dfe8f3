"""The page of the commands, from their argument parsers."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from unittest.mock import patch

from scripts.reference.docstrings import table
from sweep.cli import add_data_options
from sweep.command import COMMANDS


def parser_of(command: str) -> argparse.ArgumentParser:
    """A command is stopped where it would read its arguments."""
    stop = patch.object(
        argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
    )
    with stop as parse, suppress(SystemExit):
        import_module(f"sweep.{command}")._main()
    return parse.call_args.args[0]


def _options(parser: argparse.ArgumentParser) -> list[list[str]]:
    rows = []
    for action in parser._actions:
        value = action.metavar or "|".join(action.choices or ())
        if action.nargs in ("+", "*"):
            value = f"{value}…"
        if action.dest != "help":
            usage = " ".join([*action.option_strings, str(value)]).strip()
            rows.append([f"`{usage}`", (action.help or "") % vars(action)])
    return rows


def blocks() -> Iterator[str]:
    """The paragraphs and tables of the page."""
    yield "# Commands"
    add_data_options(data := argparse.ArgumentParser())
    shared = _options(data)
    for command in COMMANDS:
        rows = _options(parser := parser_of(command))
        yield from (f"## `cgl-sweep {command}`", parser.description or "")
        yield table(["Argument", "Meaning"], [row for row in rows if row not in shared])
        if shared[0] in rows:
            yield "It also takes the [options for data](#options-for-data)."
    yield from ("## Options for data", table(["Option", "Meaning"], shared))
