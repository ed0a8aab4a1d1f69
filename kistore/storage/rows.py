"""The index's rows for a run of frames. Writing, catching up and verifying all make them here.

An id says where its row comes from: an object's is its frame's id and its place there, and an entry's is
its listing's id and its line. So the rows of a frame are a range, and those of a pack are too.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from kistore.model.facts import Facts

SHIFT = 12  # a frame has at most 2^12 objects, and a listing as many lines
PLACE = (1 << SHIFT) - 1

#: The tables whose ids are ranges, and how far a frame's id is shifted in each.
RANGED = {"objects": SHIFT, "runs": SHIFT, "entries": 2 * SHIFT, "mentions": SHIFT}


class Rows(Struct):
    objects: list[Any] = []
    runs: list[Any] = []
    entries: list[Any] = []
    mentions: list[Any] = []
    groups: dict[bytes, bytes] = {}  # id to basis
    commits: list[tuple[bytes, bytes, bytes]] = []  # digest, parents, listings

    def add_frame(self, frame: int, members: Iterable[tuple[bytes, bytes, Facts | None]]) -> None:
        """Each member is a digest, bytes and facts. One with no facts is damaged, and gets no row."""
        objects, start = self.objects, 0
        for at, (digest, data, facts) in enumerate(members, frame << SHIFT):
            length = len(data)
            if facts is not None:
                kind, link, part, more = facts
                objects.append((at, digest, start, length, kind, link, part))
                if more is None:
                    pass
                elif link:
                    run, self.groups[run[0]] = more
                    self.runs.append((at, *run))
                elif kind == "listing":
                    self.entries += [(line, *entry) for line, entry in enumerate(more, at << SHIFT)]
                elif kind == "commit":
                    self.commits.append((digest, more[0], more[1]))
                else:
                    self.mentions += [(at, subject) for subject in more]
            start += length
