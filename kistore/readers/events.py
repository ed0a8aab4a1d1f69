"""What a reader is given, and what it yields."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from kistore.errors import Fault
from kistore.model.history import Source
from kistore.model.records import Record
from kistore.readers.inputs import Input


class Options(Struct, frozen=True, kw_only=True):
    """What the user said of the input."""

    format: str | None = None
    blob: bool = False


class Blob(NamedTuple):
    """A file to store as it is, streamed. A small blob can be a `Record`."""

    path: Path
    label: str  # for messages
    name: str  # a base name


class Notice(NamedTuple):
    """A warning. Nothing is left out."""

    fault: Fault


class Skipped(NamedTuple):
    """A part of a valid input that cannot become evidence. It is listed, and the rest goes in."""

    fault: Fault


class PassedOver(NamedTuple):
    """Things that are not evidence. They are counted, under a plural such as "hidden entries"."""

    what: str
    number: int = 1


class Work(NamedTuple):
    """Stands for the events that `function(*arguments)` returns. It may run in another process."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


#: A `Source` starts a batch, and the records after it are that batch's. A bare `Fault` is invalid input: it
#: refuses the whole `add`, unless invalid input is being skipped.
Event = Source | list[Record] | Blob | Fault | Notice | Skipped | PassedOver | Work


class Reader(Protocol):
    """A module with these three names reads a format."""

    FORMAT: str

    def recognises(self, file: Input) -> bool:
        """Judged from `file.head`. True also of a file in this format that is cut off or otherwise invalid."""

    def read(self, file: Input, options: Options) -> Iterable[Event]:
        """Starts with a `Source`. It may raise `Unreadable` to give up on the file."""
