"""SOL-ExecBench's traces: FlashInfer-Bench's layout, with tolerances and derived axes."""

from collections.abc import Iterator

from kistore.readers.events import Event, Options
from kistore.readers.harnesses import nodes, traces
from kistore.readers.inputs import Input

FORMAT = traces.SOL.format
_OWN_KEYS = ("tolerance", "has_nan", "languages", "custom_inputs_entrypoint")


def recognises(file: Input) -> bool:
    return traces.recognises(file) and any(nodes.mentions(file, key) for key in _OWN_KEYS)


def read(file: Input, options: Options) -> Iterator[Event]:
    return traces.read(file, options, traces.SOL)
