"""`kistore digest`."""

from typing import Any

import click

from kistore.cli import inputs, options, output
from kistore.cli.progress import REPORTER
from kistore.render.terminal import safe
from kistore.store import Store


@click.command("digest")
@inputs.paths
@inputs.skip_invalid
@inputs.reader_options
@options.as_json
def command(paths: tuple[str, ...], **flags: Any) -> None:
    """Validate evidence and print its digests, with no store.

    \b
    Example:
      kistore digest run.yaml
    """
    found = Store.digest(inputs.given(paths), reporter=REPORTER, **flags)
    output.rows(found, lambda rows: (safe(f"{row.digest}  {row.kind}  {row.name or ''}").rstrip() for row in rows))
