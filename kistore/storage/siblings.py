"""The runs that a controlled run could speak for: those with the same links, which may be in other groups."""

from collections.abc import Iterator

import msgspec

from kistore.model import comparison
from kistore.model.comparison import KernelBasis
from kistore.model.digests import to_raw
from kistore.model.ranking import Run
from kistore.storage.view import Group, View


def by_subject(view: View, group: Group) -> dict[str, list[tuple[Run, Group]]]:
    """By implementation or configuration, the runs of a group and of those that differ from it only in metric."""
    found: dict[str, list[tuple[Run, Group]]] = {}
    for each in _groups(view, group):
        for run in view.runs(each.id):
            found.setdefault(run.subject, []).append((run, each))
    return found


def _groups(view: View, group: Group) -> Iterator[Group]:
    yield group
    if isinstance(basis := group.basis, KernelBasis):
        query = "SELECT id, basis FROM groups WHERE workload = ?"
        for at, encoded in view.snapshot.db.execute(query, (to_raw(basis.workload),)).fetchall():
            if (
                at != group.id
                and msgspec.structs.replace(comparison.decode_basis(encoded), metric=basis.metric) == basis
            ):
                other = view.group(at)
                if other.basis.links() == basis.links():
                    yield other
