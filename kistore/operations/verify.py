"""`verify`: checks the whole store, and lists every fault."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from kistore.errors import DamageError
from kistore.model import refs
from kistore.model.digests import from_raw, short
from kistore.model.links import Link
from kistore.operations import completeness
from kistore.operations.findings import Finding
from kistore.operations.inventory import Inventory
from kistore.operations.results import Result
from kistore.storage import scanning
from kistore.storage.index_check import IndexCheck
from kistore.storage.lineage import split
from kistore.storage.pack_file import Contents, PackFile, close_packs
from kistore.storage.pack_format import ROW, check_frame
from kistore.storage.repository import Repository
from kistore.storage.snapshot import Snapshot
from kistore.storage.view import View
from kistore.storage.workers import Pool, collector_paused

#: Objects that are what their names say, and wrong all the same. No repair can mend them; a retraction answers them.
UNSOUND = ("INVALID_OBJECT", "NOT_CANONICAL", "WRONG_LINK_KIND")


class Verified(Result, kw_only=True):
    ok: bool = False
    quick: bool = False
    objects: int = 0  # listings and commits too
    manifests: int | None = None  # not counted by a quick check
    packs: int = 0
    bytes: int = 0
    errors: list[Finding] = []
    warnings: list[Finding] = []
    repaired: list[str] = []  # what `repair` did first


def verify(
    repository: Repository, *, quick: bool = False, strict: bool = False, trust_file: Path | None = None
) -> Verified:
    result = Verified(quick=quick)
    try:
        repository.read_state()
    except DamageError as error:
        result.errors.append(Finding(code="STATE_DAMAGED", message=error.message))
        return result
    if repository.is_rolled_back():
        message = "store.json is older than a copy of it in local/history; `verify --repair` recovers the later commits"
        result.warnings.append(Finding(code="STATE_ROLLED_BACK", message=message))
    with collector_paused():
        if quick:
            _check_sums(repository, result)
        else:
            _check_all(repository, result, trust_file)
    if strict:
        result.errors, result.warnings = result.errors + result.warnings, []
    result.ok = not result.errors
    return result


def _check_sums(repository: Repository, result: Verified) -> None:
    _, _, packs = repository.open_packs()
    try:
        result.packs, result.bytes, done = len(packs), sum(pack.size for pack in packs.values()), 0
        for pack in packs.values():
            if contents := _open(pack, result):
                result.objects += sum(frame.count for frame in contents.directory.frames)
                if not pack.matches_name():
                    result.errors += list(_damaged_frames(pack, contents)) or [_misnamed(pack)]
            done += pack.size
            repository.reporter.progress("Verifying", done, result.bytes)
    finally:
        close_packs(packs)
    if result.errors:
        with repository.snapshot(quiet=True) as snapshot:
            _name_affected(snapshot, result)


def _open(pack: PackFile, result: Verified) -> Contents | None:
    code, cause = pack.outward_fault() or ("PACK_DAMAGED", None)
    try:
        contents = pack.contents()
    except DamageError as error:
        contents, cause = None, cause or error.message
    if cause:
        result.errors.append(Finding(code=code, message=f"{pack.label}: {cause}", pack=pack.name))
    return contents


def _misnamed(pack: PackFile) -> Finding:
    return Finding(
        code="PACK_DAMAGED", message=f"{pack.label}: its bytes do not match the BLAKE3 sum in its name", pack=pack.name
    )


def _damaged_frames(pack: PackFile, contents: Contents) -> Iterator[Finding]:
    for at, frames in contents.extents():
        try:
            for frame in frames:
                check_frame(frame, pack.stored(frame))
        except DamageError as error:
            objects = [from_raw(digest) for digest, _ in ROW.iter_unpack(contents.rows[at])]
            yield Finding(
                code="FRAME_DAMAGED", message=f"{pack.label}: {error.message}", objects=objects, pack=pack.name
            )


def _check_all(repository: Repository, result: Verified, trust_file: Path | None) -> None:
    with contextlib.ExitStack() as stack:
        snapshot = stack.enter_context(repository.snapshot(quiet=True))
        result.packs, result.bytes = len(snapshot.packs), sum(pack.size for pack in snapshot.packs.values())
        inventory = Inventory()
        with Pool.for_bytes(result.bytes * scanning.EXPANSION) as pool:
            index = IndexCheck(snapshot, repository.index_path)
            done = 0
            for pack in snapshot.packs.values():
                for read in _check_pack(pack, pool, index, inventory, result):
                    repository.reporter.progress("Verifying", done + read, result.bytes)
                done += pack.size
                repository.reporter.progress("Verifying", done, result.bytes)
        result.objects, result.manifests = len(inventory), len(inventory.manifests)
        lost = {digest for finding in result.errors for digest in finding.objects}
        result.errors += [finding for digest, finding in inventory.gaps(snapshot.state) if digest not in lost]
        unmet = inventory.unmet_links()
        index.finish(inventory.groups, inventory.commits)
        if index.faults:
            result.errors += [
                Finding(code="INDEX_MISMATCH", message=message, objects=objects) for message, objects in index.faults
            ]
            snapshot = stack.enter_context(repository.fresh_snapshot())
        result.errors += _wrong_kinds(snapshot, unmet)
        heads = {ref.commit: name for name, ref in snapshot.state.refs.items() if not name.startswith(refs.REMOTES)}
        doubtful = {head: name for head, name in heads.items() if unmet or not inventory.is_whole_store(head)}
        attested = any(kind in ("statement", "signature") for kind, _ in inventory.others)
        del inventory
        if attested or result.errors or any(ref.seal for ref in snapshot.state.refs.values()):
            from kistore.operations.verify_trust import review

            result.errors, warnings = review(snapshot, result.errors, trust_file)
            result.warnings += warnings
        result.warnings += _incomplete(snapshot, doubtful, len(heads) > 1)
        _name_affected(snapshot, result)


def _check_pack(pack: PackFile, pool: Pool, index: IndexCheck, inventory: Inventory, result: Verified) -> Iterator[int]:
    """Yields how many bytes it has read."""
    before = len(result.errors)
    if (contents := _open(pack, result)) is None:
        index.unreadable()
        return
    read, commits, sound = 0, set[tuple[bytes, ...]](), len(result.errors) == before
    for scan in scanning.scan(pack, contents, index.pack(pack.name, contents), pool):
        inventory.add(scan, index.scan(scan))
        commits.update((digest, *split(parents)) for digest, parents, _ in scan.commits)
        for flaw in scan.flaws:
            damaged = flaw.lost_frame is not None
            sound = sound and not damaged
            finding = Finding(
                code=flaw.code,
                message=f"{pack.label}: {flaw.message}" if damaged else flaw.message,
                objects=list(map(from_raw, flaw.objects)),
                pack=pack.name if damaged else None,
            )
            (result.warnings if flaw.code == "UNKNOWN_FIELD" else result.errors).append(finding)
        yield (read := read + scan.size)
    invalid = {digest for finding in result.errors[before:] for digest in finding.objects}
    stated = {(digest, *parents) for digest, parents in contents.directory.commits if from_raw(digest) not in invalid}
    if sound and not pack.matches_name():
        result.errors.append(_misnamed(pack))
    elif sound and stated != commits:
        result.errors.append(
            Finding(code="PACK_DAMAGED", message=f"{pack.label}: its footer misstates its commits", pack=pack.name)
        )


def _wrong_kinds(snapshot: Snapshot, unmet: set[Link]) -> Iterator[Finding]:
    """A link to a manifest of another kind can never be met. The fault is the linking manifest's."""
    wrong = {
        link: kinds[0]
        for link in unmet
        if (kinds := [kind for kind in snapshot.kinds(link.digest) if kind[0].isupper()])
    }
    seen = set()
    for head in {ref.commit for ref in snapshot.state.refs.values()} if wrong else ():
        view = View(snapshot, head)
        pairs = [(member.digest, member.link) for member in view.members() if member.link and member.link in wrong]
        pairs += [
            (run.digest, link)
            for group, runs in view.groups()
            for link in group.basis.links()
            if link in wrong
            for run in runs
        ]
        for digest, link in pairs:
            if (digest, link) not in seen:
                seen.add((digest, link))
                message = f"{digest} names {link.digest} as its {link.role}, which is a {wrong[link]}"
                yield Finding(code="WRONG_LINK_KIND", message=message, objects=[digest])


def _incomplete(snapshot: Snapshot, heads: dict[str, str], say_ref: bool) -> Iterator[Finding]:
    for head, name in heads.items():
        for run, missing in completeness.incomplete(View(snapshot, head)):
            message = (
                f"run {short(run)} is incomplete{f' in {name}' if say_ref else ''}: {completeness.describe(missing)}"
            )
            yield Finding(code="INCOMPLETE_RUN", message=message, objects=[link.digest for link in missing], runs=[run])


def _name_affected(snapshot: Snapshot, result: Verified) -> None:
    if findings := [finding for finding in result.errors + result.warnings if not finding.runs]:
        from kistore.operations import impact

        for finding in findings:
            if finding.pack and not finding.objects:
                finding.objects = [
                    digest for at, digest, _ in snapshot.objects_in(finding.pack) if not snapshot.is_sound(at)
                ]
        impact.name_runs(snapshot, findings)
        impact.name_objects(snapshot, findings)
