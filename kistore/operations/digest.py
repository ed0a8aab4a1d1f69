"""`digest`: validates input and names what is in it, with no store."""

from collections.abc import Sequence

from kistore.model import records
from kistore.model.reporter import Reporter
from kistore.operations.reading import Given, Reading, blob_digest, opened
from kistore.operations.results import Result
from kistore.readers.events import Blob, Options


class Digested(Result, kw_only=True):
    digest: str
    kind: str
    name: str | None


def digest(
    given: Sequence[Given], options: Options, reporter: Reporter, *, skip_invalid: bool = False
) -> list[Digested]:
    """In input order, repeats too."""
    reading, found = Reading(skip_invalid=skip_invalid), []
    with opened(given) as inputs:
        for event in reading.of_inputs(inputs, options, reporter):
            if isinstance(event, list):
                found += [
                    Digested(digest=records.digest(each), kind=records.kind(each), name=records.name(each))
                    for each in event
                ]
            elif isinstance(event, Blob) and (name := blob_digest(event, reading)):
                found.append(Digested(digest=name, kind="blob", name=event.name))
    reading.conclude()
    for fault in reading.skipped:
        reporter.note(f"Skipped {fault}")
    for fault in reading.warnings:
        reporter.note(str(fault))
    return found
