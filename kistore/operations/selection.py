"""Selections: some of a set, closed so that no filter leaves bad news behind.

Whom a reader trusts is the reader's affair, so a selection takes what anyone has said or signed.
"""

from collections.abc import Iterable, Iterator

from kistore.model.history import Listed, Source
from kistore.model.kinds import RUN_KINDS
from kistore.model.links import blob_links, links
from kistore.model.trust.ledger import Named
from kistore.model.trust.statements import Supersession
from kistore.operations.standing import Judge
from kistore.storage.committing import CommitBuilder
from kistore.storage.transaction import Transaction
from kistore.storage.view import Member, View

_TYPES = ("manifest", "blob", "statement", "signature")


def closure(view: View, chosen: Iterable[str], already: View | None = None) -> list[Listed]:
    """The entries of `view` that must go with the chosen members, and with those of the set `already`."""
    judge, followed = Judge(view), set[tuple[bytes, str]]()
    members = [(view, found) for digest in chosen for found in _as_any_type(view, digest)]
    members += [(already, each) for each in already.members()] if already is not None else []
    waiting: dict[Named, tuple[View, Member | None]] = {(each.digest, each.type): (at, each) for at, each in members}
    reached = list(waiting)
    for named in reached:  # which grows
        home, member = waiting[named]
        # What the set lacks can be corrected all the same: a run is excluded by a retracted protocol, held or not.
        for needed in (*(_needs(judge, home, member, followed) if member else ()), *_said_of(judge, *named)):
            if needed not in waiting:
                waiting[needed] = view, view.member(*needed)
                reached.append(needed)
    return [listed[0] for named in reached if waiting[named][1] and (listed := view.listed(*named))]


def _as_any_type(view: View, digest: str) -> list[Member]:
    found = view.member(digest)
    return [found] if found else [each for kind in _TYPES[1:] if (each := view.member(digest, kind))]


def _said_of(judge: Judge, digest: str, kind: str) -> Iterator[Named]:
    for each, statement in judge.ledger.statements_on(digest, kind) if judge.attested else ():
        yield each, "statement"
        if isinstance(statement.predicate, Supersession):
            yield statement.predicate.by, kind


def _needs(judge: Judge, home: View, member: Member, followed: set[tuple[bytes, str]]) -> Iterator[Named]:
    """`home` is the set that holds the member. `followed` has the groups and subjects whose signed runs are taken."""
    digest, ledger = member.digest, judge.ledger
    if member.type == "manifest" and not member.kind.startswith("invalid "):
        spec = home.snapshot.manifest(digest).spec
        for link in links(spec):  # A manifest of the wrong kind does not meet it, and stays behind.
            yield from (
                [(link.digest, "manifest")] if judge.view.target(link) else _said_of(judge, link.digest, "manifest")
            )
        yield from ((blob.digest, "blob") for blob in blob_links(spec))
    if not judge.attested:
        return
    if member.kind == "statement":
        yield from ((each, "signature") for each in ledger.signatures_of(digest))
    elif member.kind == "signature" and judge.view.member(digest, "signature"):
        yield ledger.signature(digest).statement, "statement"
    elif member.kind in RUN_KINDS and (run := home.run(digest)) and (run.group, run.subject) not in followed:
        followed.add((run.group, run.subject))
        for other, _ in judge.alike(home.group(run.group), run.subject):
            if ledger.run_signatures(other.digest):
                yield other.digest, "manifest"


def batches(entries: Iterable[Listed]) -> list[tuple[Source, list[Listed]]]:
    """By source, which entries keep."""
    found: dict[str, tuple[Source, list[Listed]]] = {}
    for each in entries:
        found.setdefault(repr(each.source), (each.source, []))[1].append(each)
    return list(found.values())


def commit(
    transaction: Transaction, ref: str, entries: Iterable[Listed], *, selected_from: str, author: str, message: str
) -> tuple[str | None, int]:
    """Grows a ref by entries of objects that the store holds. Returns the commit, if any, and how many are new."""
    builder = CommitBuilder(transaction, ref)
    for source, listed in batches(entries):
        for each in listed:
            builder.add_held(each.line)
        builder.end_batch(source)
    return builder.finish(author, message, selected_from=selected_from), builder.added
