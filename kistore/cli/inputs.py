"""The arguments and flags of the commands that read evidence."""

import sys
from typing import IO

import click

from kistore.cli.options import together

paths = click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False)
)
#: Their values are the keyword arguments of the readers' `Options`.
reader_options = together(
    click.option("--format", metavar="FORMAT", help="Read as this format, whatever the content suggests."),
    click.option("--blob", is_flag=True, help="Take the files as they are: source, logs, raw samples."),
)
skip_invalid = click.option("--skip-invalid", is_flag=True, help="Take what is valid, and list the rest.")


def given(arguments: tuple[str, ...]) -> list[str | IO[bytes]]:
    return [sys.stdin.buffer if each == "-" else each for each in arguments]
