"""What a check found."""

from kistore.operations.results import Result


class Finding(Result, kw_only=True):
    code: str  # stable
    message: str
    objects: list[str] = []  # those at fault
    runs: list[str] = []  # those affected
    names: list[str] = []  # of the first objects at fault, where their entries can still be read
    pack: str | None = None
