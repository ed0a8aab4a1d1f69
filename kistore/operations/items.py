"""The rows that `ls`, `rank`, `show` and `diff` share."""

from kistore.model.ranking import Standing
from kistore.operations.results import Result
from kistore.storage.view import Group, Member, View


class Item(Result, kw_only=True):
    """A member of a set."""

    digest: str
    kind: str  # a manifest's kind, or `blob`, `statement` or `signature`
    name: str | None


class RunItem(Item, kw_only=True):
    comparison_key: str | None  # None while the set lacks the workload
    rank: int | None
    excluded: str | None  # why it has no rank
    evidence: str
    contradicted: bool
    value: float | None
    unit: str | None
    external_id: str | None
    status: str
    interval: tuple[float, float] | None
    observed_at: str


def item(member: Member) -> Item:
    return Item(digest=member.digest, kind=member.kind, name=member.name)


def run_item(view: View, group: Group, standing: Standing) -> RunItem:
    run = standing.run
    member = view.member(run.digest)
    return RunItem(
        digest=run.digest,
        kind=run.kind,
        name=member.name if member else None,
        comparison_key=group.key,
        rank=standing.rank,
        excluded=standing.excluded,
        evidence=standing.evidence,
        contradicted=standing.contradicted,
        value=run.value,
        unit=run.unit,
        external_id=run.external_id,
        status=run.status,
        interval=run.interval,
        observed_at=run.observed_at,
    )
