"""The part of `verify` that concerns statements, signatures and seals."""

from kistore.operations.findings import Finding
from kistore.storage.snapshot import Snapshot


def review(snapshot: Snapshot, errors: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The errors that stand, and further warnings."""
    return errors, []
