"""FlashInfer-Bench's traces."""

from collections.abc import Iterator

from kistore.readers.events import Event, Options
from kistore.readers.harnesses import traces
from kistore.readers.inputs import Input

FORMAT = traces.FLASHINFER.format


def recognises(file: Input) -> bool:
    return traces.recognises(file)


def read(file: Input, options: Options) -> Iterator[Event]:
    return traces.read(file, options, traces.FLASHINFER)
