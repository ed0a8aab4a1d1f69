"""The verbs that keep a store sound and small."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kistore.errors import InputError
from kistore.store.base import Base

if TYPE_CHECKING:
    from kistore.operations.gc import Collected
    from kistore.operations.verify import Verified


class Upkeep(Base):
    def verify(
        self, *, quick: bool = False, strict: bool = False, repair: bool = False, from_remote: str | None = None
    ) -> Verified:
        """Checks the whole store. Faults are in the result, and are not raised.

        With `repair` it first mends what it can, taking sound copies from `from_remote` if that is given.
        """
        from kistore.operations.verify import verify

        if from_remote is not None and not repair:
            raise InputError("--from is for repairing", "Add --repair.")
        repaired = []
        if repair:
            from kistore.operations.repair import repair as mend

            repaired = mend(self._repository())
        result = verify(self._repository(), quick=quick, strict=strict)
        result.repaired = repaired
        return result

    def gc(self, remote: str | None = None, *, prune: bool = False) -> Collected:
        """Folds the packs of this store, or of a remote. With `prune`, drops what no ref reaches."""
        from kistore.operations.gc import gc

        return gc(self._repository(), prune=prune)
