"""`kistore supersede`."""

import click

from kistore.cli import options, output, signing
from kistore.render import trusting


@click.command("supersede")
@click.argument("old")
@click.argument("new")
@signing.reason
@signing.key
@options.for_a_set
def command(old: str, new: str, message: str, key: str | None) -> None:
    """Say that NEW replaces OLD.

    It is signed if there is a key. A superseded run has no rank.

    \b
    Example:
      kistore supersede f3a7f4419529 5be0c1d2a9f4 -m "Measured with clocks locked"
    """
    made = options.store().supersede(old, new, message=message, ref=options.ref(), **signing.settings(key))
    output.rows([made], trusting.attested)
