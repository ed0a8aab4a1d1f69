"""Benchmark harnesses' own result files. Every folder that is added comes by here, so the readers load on demand."""

from collections.abc import Callable, Iterable
from pathlib import Path

from kistore.readers.events import Event, Options, Reader

READERS: tuple[Reader, ...]


def __getattr__(name: str) -> tuple[Reader, ...]:
    if name != "READERS":
        raise AttributeError(name)
    from kistore.readers.harnesses import nvbench

    return (nvbench,)


def folder_reader(path: Path, options: Options) -> Callable[[Path, Options], Iterable[Event]] | None:
    """What reads this folder as a whole, if it is more than the files in it."""
    return None
