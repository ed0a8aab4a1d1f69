"""Benchmark harnesses' own result files."""

from collections.abc import Callable, Iterable
from pathlib import Path

from kistore.readers.events import Event, Options, Reader

READERS: tuple[Reader, ...] = ()


def folder_reader(path: Path, options: Options) -> Callable[[Path, Options], Iterable[Event]] | None:
    """What reads this folder as a whole, if it is more than the files in it."""
    return None
