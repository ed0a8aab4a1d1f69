"""What is wrong with a document, by field."""

from msgspec import Struct

Path = tuple[str | int, ...]


class Problem(Struct, frozen=True):
    path: Path
    message: str
    unknown: bool = False  # a field or kind that a later schema might have

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


class Invalid(ValueError):
    """A document breaks the rules, in each of the ways in `problems`."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(map(str, problems[:5])))
        self.problems = problems

    def within(self, *steps: str | int) -> "Invalid":
        """The same problems, seen from a document that holds this one."""
        return Invalid(*(Problem((*steps, *each.path), each.message, each.unknown) for each in self.problems))
