"""`verify --repair`: mends what can be mended from the store itself, and from copies that a caller supplies.

It never drops an object. A damaged file is set aside only once all that the store needs of it is held elsewhere.
"""

import os
from collections.abc import Callable
from pathlib import Path

from kistore.errors import DamageError, StoreError
from kistore.model import facts
from kistore.model.digests import short, to_raw
from kistore.operations import gc, verify
from kistore.storage import disk, folding, index, state, wholeness
from kistore.storage.repository import Repository
from kistore.storage.state import LivePack, State
from kistore.storage.transaction import Transaction

#: Writes to the transaction whichever of the objects, each a type and a digest, it can find.
Supply = Callable[[Transaction, set[tuple[str, str]]], None]


def repair(repository: Repository, supply: Supply | None = None) -> list[str]:
    """Returns what was done."""
    repository.require()
    with repository.lock():
        done: list[str] = []
        try:
            repository.read_state()
        except DamageError:
            done += _restore_state(repository)
        if removed := gc.remove_temporary(repository):
            done.append(f"Removed {removed:,} temporary file(s).")
        errors = verify.verify(repository).errors
        damaged = {finding.pack for finding in errors if finding.pack}
        is_index_wrong = any(finding.code == "INDEX_MISMATCH" for finding in errors)
        if is_index_wrong:
            _rebuild_index(repository)
            done.append("Built the index again.")
        if damaged or (supply and any(finding.code.startswith(("MISSING_", "BROKEN_")) for finding in errors)):
            done += _replace(repository, damaged, supply)
        return done


def after_healing(repository: Repository) -> None:
    """`add` has written sound copies of damaged objects. If none is lacking now, the damaged packs can go."""
    try:
        with repository.lock():
            with repository.snapshot(quiet=True) as snapshot:
                marked = snapshot.damaged_packs()
                damaged = {
                    name for name, pack in snapshot.packs.items() if pack.label in marked or not pack.matches_name()
                }
            notes = _replace(repository, damaged, None)
    except StoreError as error:
        notes = [f"The change is stored, but a damaged pack is still in place: {error}"]
    for note in notes:
        repository.reporter.note(note)


def _rebuild_index(repository: Repository) -> None:
    index.delete(repository.index_path)
    with repository.snapshot(quiet=True):
        pass


def _replace(repository: Repository, damaged: set[str], supply: Supply | None) -> list[str]:
    with repository.transaction() as transaction:
        snapshot = transaction.snapshot
        for name in damaged:
            _salvage(transaction, name, damaged)
        transaction.retire(sorted(damaged), losing_objects=True)
        lacking, tried, supplied = _lacking(transaction), set[tuple[str, str]](), 0
        while supply and lacking - tried:  # A commit or listing that arrives may name more.
            supply(transaction, lacking - tried)
            tried |= lacking
            lacking = _lacking(transaction)
            supplied = len(tried - lacking)
        if lacking:
            transaction.abandon()
            return [
                f"Left the damage as it is: {len(lacking):,} object(s) have no sound copy here. "
                "Add them again, or repair --from a mirror."
            ]
        done = [f"Fetched {supplied:,} object(s)."] if supplied else []
        for name in sorted(damaged):
            pack = snapshot.packs[name]
            kept = "" if pack.missing else f", and kept the damaged file as {_set_aside(repository, pack.path)}"
            done.append(f"Replaced {pack.label}{kept}.")
    return done


def _lacking(transaction: Transaction) -> set[tuple[str, str]]:
    transaction.flush()
    db = transaction.snapshot.db
    return wholeness.lacking(db, [*wholeness.all_commits(db), *(ref.commit for ref in transaction.refs.values())])


def _salvage(transaction: Transaction, name: str, damaged: set[str]) -> None:
    """Writes again each object of a damaged pack that can still be read, unless a sound pack has it."""
    snapshot = transaction.snapshot
    for _, digest, kind in snapshot.objects_in(name):
        if snapshot.packs_with(digest, facts.type_of(kind)) <= damaged:
            try:
                pieces = snapshot.stream(digest)
            except DamageError:
                continue
            if kind == "blob" and snapshot.size(digest) > 1 << 16:
                transaction.put_stream(to_raw(digest), pieces)
            else:
                transaction.put(facts.type_of(kind), b"".join(pieces))


def _set_aside(repository: Repository, path: Path) -> Path:
    folder = repository.local / "damaged"
    disk.make_folder(folder)
    target = folder / f"{path.stem}-{os.urandom(3).hex()}{path.suffix}"
    disk.share(path, target)
    return target.relative_to(repository.root)


def _restore_state(repository: Repository) -> list[str]:
    """From the newest sound copy, with every pack on disk: the copy may be older than a fold or a commit."""
    copy = next(filter(None, map(_read_copy, repository.copies())), None)
    sizes = {pack.name: pack.size for pack in copy.packs} if copy else {}
    packs = [LivePack(path.stem, sizes.get(path.stem, path.stat().st_size)) for path in gc.pack_files(repository)]
    restored = (copy or State()).successor(packs=packs)
    done = [
        f"Restored store.json from the copy of generation {copy.generation}."
        if copy
        else "Rebuilt store.json from the packs; no copy of it was left."
    ]
    if (repository.root / state.FILE).is_file():
        done.append(f"Kept the damaged store.json as {_set_aside(repository, repository.root / state.FILE)}.")
    # Nothing is written until the lost heads are named, or a crash here would leave them with no ref for good.
    with Repository(repository.root, repository.reporter, assumed=restored).transaction() as transaction:
        done += _recover_heads(transaction)
    return done


def _read_copy(path: Path) -> State | None:
    try:
        return state.decode(path.read_bytes(), str(path))
    except (OSError, DamageError):
        return None


def _recover_heads(transaction: Transaction) -> list[str]:
    snapshot = transaction.snapshot
    commits = wholeness.all_commits(snapshot.db)
    reached = _ancestors(commits, [ref.commit for ref in transaction.refs.values()])
    unreached = {commit: parents for commit, parents in commits.items() if commit not in reached}
    if not snapshot.damaged_packs():
        unreached = _without_unfinished(transaction, unreached, reached)
    done = []
    for head in sorted(unreached.keys() - {parent for parents in unreached.values() for parent in parents}):
        transaction.set_ref(f"recovered/{short(head)}", head)
        done.append(f"Named a head that no ref reached recovered/{short(head)}; `kistore merge` brings it back.")
    return done


def _ancestors(commits: dict[str, list[str]], heads: list[str]) -> set[str]:
    seen: set[str] = set()
    while heads:
        if (commit := heads.pop()) not in seen:
            seen.add(commit)
            heads += commits.get(commit, [])
    return seen


def _without_unfinished(
    transaction: Transaction, commits: dict[str, list[str]], whole: set[str]
) -> dict[str, list[str]]:
    """Takes out the commits of a fetch that was cut short, which lack their history. Their objects stay."""
    snapshot = transaction.snapshot
    everything = whole | commits.keys()
    broken = {
        commit
        for commit in commits
        if wholeness.lacking(snapshot.db, [commit], everything.intersection(commits[commit]))
    }
    while more := {commit for commit, parents in commits.items() if broken.intersection(parents)} - broken:
        broken |= more
    if holding := {name for commit in broken for name in snapshot.packs_with(commit, "commit")}:
        for name in holding:
            _set_aside(transaction.repository, snapshot.packs[name].path)
        dropped = set(map(to_raw, broken))
        folding.fold(
            transaction,
            [snapshot.packs[name] for name in sorted(holding)],
            lambda kind, digest: kind != "commit" or digest not in dropped,
        )
    return {commit: parents for commit, parents in commits.items() if commit not in broken}
