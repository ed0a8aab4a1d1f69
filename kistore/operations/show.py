"""`show` and `cat`: one object, with what the set says of it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from kistore.errors import InputError
from kistore.model import canonical, facts, ranking
from kistore.model.history import Listed
from kistore.model.links import Link, blob_links, links
from kistore.operations.items import Item, RunItem, run_item
from kistore.operations.results import Result
from kistore.operations.standing import Judge
from kistore.storage.view import View


class Linked(Result, kw_only=True):
    role: str
    digest: str
    manifest: dict[str, Any] | None  # None where the set does not hold it
    project: str | None = None


class NamedBlob(Result, kw_only=True):
    owner: str  # the role of the manifest that names it
    field: str
    digest: str
    uri: str | None
    size: int | None  # None where the set does not hold it


class Origin(Result, kw_only=True):
    """The entry that is shown, and what brought it."""

    commit: str
    source: dict[str, Any]
    annotations: dict[str, Any]


class Shown(Item, kw_only=True):
    manifest: dict[str, Any] | None  # whole, with its metadata; None for what is not a manifest
    size: int
    origin: Origin | None  # None outside the set, and for a commit or listing
    links: list[Linked]
    blobs: list[NamedBlob]
    content: Any = None  # a commit, statement or signature, parsed


class ShownRun(RunItem, kw_only=True):
    manifest: dict[str, Any]
    origin: Origin
    links: list[Linked]
    blobs: list[NamedBlob]
    complete: bool
    stale: bool
    group_size: int  # ranked runs
    source_native: bool  # of the group's ranking


def show(judge: Judge, digest: str) -> Shown | ShownRun:
    view = judge.view
    if run := view.run(digest):
        return _show_run(judge, run)
    listed = view.listed(digest, "manifest") or view.listed(digest)
    member = view.member(digest, listed[0].entry.type) if listed else None
    kind = member.kind if member else view.snapshot.kinds(digest)[0]
    is_manifest = facts.type_of(kind) == "manifest" and not kind.startswith("invalid ")
    linked, blobs = _chain(view, digest, "this") if is_manifest else ([], [])
    return Shown(
        digest=digest,
        kind=kind,
        name=member.name if member else None,
        manifest=whole_manifest(view, digest) if is_manifest else None,
        size=view.snapshot.size(digest),
        origin=_origin(listed[0]) if listed else None,
        links=linked,
        blobs=blobs,
        content=msgspec.json.decode(view.snapshot.read(digest))
        if kind in ("commit", "statement", "signature")
        else None,
    )


def _show_run(judge: Judge, run: ranking.Run) -> ShownRun:
    view = judge.view
    group = view.group(run.group)
    standings = judge.group(group)
    ranked = [each for each in standings if each.rank]
    linked, blobs = _chain(view, run.digest, "run")
    return ShownRun(
        **msgspec.structs.asdict(run_item(view, group, next(each for each in standings if each.run == run))),
        manifest=whole_manifest(view, run.digest),
        origin=_origin(view.listed(run.digest, "manifest")[0]),
        links=linked,
        blobs=blobs,
        complete=all(link.manifest for link in linked),
        stale=ranking.is_stale(run.observed_at, datetime.now(UTC)),
        group_size=len(ranked),
        source_native=any(each.run.source_native for each in ranked),
    )


def _origin(listed: Listed) -> Origin:
    return Origin(
        commit=listed.commit,
        source=msgspec.to_builtins(listed.source),
        annotations=msgspec.to_builtins(listed.entry.notes),
    )


def _chain(view: View, digest: str, role: str) -> tuple[list[Linked], list[NamedBlob]]:
    """All that a manifest links to, directly or not, and the blobs that any of them names."""
    linked: list[Linked] = []
    blobs: list[NamedBlob] = []
    waiting, seen = [(role, digest)], set[Link]()
    while waiting:
        owner, at = waiting.pop(0)
        spec = view.snapshot.manifest(at).spec
        for blob in blob_links(spec):
            size = view.snapshot.size(blob.digest) if view.member(blob.digest, "blob") else None
            blobs.append(NamedBlob(owner=owner, field=blob.field, digest=blob.digest, uri=blob.uri, size=size))
        for link in [each for each in links(spec) if each not in seen]:
            seen.add(link)
            entry = view.entry(link.digest, "manifest") if view.target(link) else None
            whole = whole_manifest(view, link.digest) if entry else None
            linked.append(
                Linked(
                    role=link.role,
                    digest=link.digest,
                    manifest=whole,
                    project=(entry.notes.project or None) if entry else None,
                )
            )
            waiting += [(link.role, link.digest)] if entry else []
    return linked, blobs


def whole_manifest(view: View, digest: str) -> dict[str, Any]:
    """With the metadata that the set shows for it, fields of a later schema too."""
    stored: dict[str, Any] = msgspec.json.decode(view.snapshot.read(digest))
    line = view.shown_line(digest, "manifest")
    named = {"metadata": msgspec.json.decode(line)["metadata"]} if line else {}
    return {"apiVersion": stored["apiVersion"], "kind": stored["kind"], **named, "spec": stored["spec"]}


def cat(view: View, digest: str, *, with_metadata: bool = False, as_envelope: bool = False) -> Iterator[bytes]:
    if as_envelope:
        raise InputError(f"{digest} is not a signature")
    if not with_metadata:
        return view.snapshot.stream(digest)
    member = view.member(digest)
    if member is None or member.kind.startswith("invalid "):
        raise InputError(f"{digest} is not a valid manifest of this set", "Leave out --manifest to get its bytes.")
    return iter((canonical.dumps(whole_manifest(view, digest)) + b"\n",))
