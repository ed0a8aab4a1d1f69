"""The part of `verify` that concerns statements, signatures and seals."""

from pathlib import Path

from kistore.operations.findings import Finding
from kistore.storage.snapshot import Snapshot


def review(snapshot: Snapshot, errors: list[Finding], trust_file: Path | None) -> tuple[list[Finding], list[Finding]]:
    """The errors that stand, and further warnings."""
    return errors, []
