"""`kistore seal`."""

import click

from kistore.cli import options, output, signing
from kistore.render import trusting


@click.command("seal")
@click.argument("name", metavar="REF")
@signing.seal_terms
@signing.key
@options.for_a_store
def command(name: str, origin: str | None, expires: str | None, key: str | None) -> None:
    """Sign a ref as it stands, or renew its seal.

    No mirror can then alter it unseen by a reader who pins your key.

    \b
    Example:
      kistore seal public --origin example.org/results --expires 30d
    """
    output.result(options.store().seal(name, origin=origin, expires=expires, **signing.settings(key)), trusting.sealed)
