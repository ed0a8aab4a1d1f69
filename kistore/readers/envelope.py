"""DSSE envelopes."""

from collections.abc import Iterator

from kistore.readers.events import Event, Options
from kistore.readers.inputs import Input

FORMAT = "dsse"


def recognises(file: Input) -> bool:
    return b'"payloadType"' in file.head and b'"signatures"' in file.head


def read(file: Input, options: Options) -> Iterator[Event]:
    yield file.fault("DSSE envelopes cannot be read yet")
