"""The measurements. Each suite yields rows of a table."""

import os
import random
import sys
from typing import NamedTuple

from benchmarks import pull
from benchmarks.measuring import Command, medians, peak_megabytes
from benchmarks.workshop import CATALOG, OBJECTSTORE, remove

LARGE, HUGE, COMMITS = 200_000, 1_000_000, 10_000
_SLOW_ROUNDS = 3  # at most, for commands of ten seconds and more


class Row(NamedTuple):
    measure: str
    ours: str
    against: str
    figure: float
    target: float | None  # at most
    unit: str = ""


def _timed(measure, ours, peers, rounds):
    """`peers` is each one's name, command and target."""
    own, *others = medians([ours, *(command for _, command, _ in peers)], rounds)
    memory = peak_megabytes(ours)
    for (name, command, target), seconds in zip(peers, others, strict=True):
        yield Row(
            measure,
            f"{own:.3g} s, {memory:.0f} MB",
            f"{name}: {seconds:.3g} s, {peak_megabytes(command):.0f} MB",
            own / seconds,
            target,
        )


def _size(folder, pattern):
    return sum(path.stat().st_size for path in folder.rglob(pattern))


def _add_and_verify(shop, size, rounds, add_target, verify_target):
    label = "the catalog" if size == CATALOG else f"{size:,}"
    peers = [
        ("`git fast-import`", shop.fast_import(size), add_target),
        ("disk-objectstore", shop.objectstore_add(size), None),
    ]
    yield from _timed(f"`add`, {label}", shop.add(shop.lines(size)), peers, rounds)
    validate = Command([[*OBJECTSTORE, "verify", shop.container(size)]])
    peers = [("`git fsck --full`", shop.fsck(size), verify_target), ("disk-objectstore", validate, None)]
    yield from _timed(f"`verify`, {label}", shop.on(shop.store(size), "verify", "--strict"), peers, rounds)


def catalog(shop, rounds):
    """add, verify, size and start-up, on the catalog's manifests."""
    yield from _add_and_verify(shop, CATALOG, rounds, 0.5, 1.0)
    peers = [("`git add`, `commit`", shop.git_add_and_commit(), 0.5)]
    yield from _timed("`add` of a file a manifest", shop.add(shop.files()), peers, min(rounds, _SLOW_ROUNDS))
    ours, theirs = _size(shop.store(CATALOG), "*.pack"), _size(shop.repository(CATALOG), "pack-*")
    yield Row(
        "packed size, the catalog",
        f"{ours / 1e6:.2f} MB",
        f"git's pack and its index: {theirs / 1e6:.2f} MB",
        ours / theirs,
        0.55,
    )
    bare = Command([[sys.executable, "-c", "import click"]])
    yield from _timed(
        "`show`, small store",
        shop.on(shop.small_store(), "show", shop.group[0]),
        [("`import click`", bare, 3)],
        rounds * 3,
    )


def reports(shop, rounds):
    """audit and site, against verify, on the catalog."""
    store, site = shop.store(CATALOG), shop.folder / "scratch-site"
    verify = shop.on(store, "verify")
    yield from _timed("`audit`, the catalog", shop.on(store, "audit", codes=(0, 1)), [("`verify`", verify, 3)], rounds)
    build = shop.on(store, "site", site, before=lambda: remove(site))
    yield from _timed("`site`, the catalog", build, [("`verify`", verify, 20)], min(rounds, _SLOW_ROUNDS))


def large(shop, rounds):
    """add, verify and clone at 200,000 objects."""
    rounds = min(rounds, _SLOW_ROUNDS)
    yield from _add_and_verify(shop, LARGE, rounds, 0.4, 0.6)
    quick = shop.on(shop.store(LARGE), "verify", "--quick")
    yield from _timed(f"`verify --quick`, {LARGE:,}", quick, [("`git fsck --full`", shop.fsck(LARGE), 0.1)], rounds)
    yield from _timed(f"`clone`, {LARGE:,}", shop.clone(LARGE), [("`git clone`", shop.git_clone(LARGE), 1.5)], rounds)


def mirror(shop, rounds):
    """What a pull costs from a web host with 200,000 objects."""
    remove(scratch := shop.folder / "scratch-pull")
    for case, cost in pull.measure(shop.store(LARGE), scratch).items():
        is_new = case != "nothing new"
        yield Row(f"`pull` of {case}, {LARGE:,}", "", "", cost.requests, 6 if is_new else 1, "requests")
        yield from [Row(f"`pull` of {case}, {LARGE:,}", "", "", cost.bytes / 1000, 100, "kB")] * is_new


def huge(shop, rounds):
    """Time per object at 1,000,000 objects, against that at 200,000."""
    commands = {
        "add": lambda size: shop.add(shop.lines(size)),
        "verify": lambda size: shop.on(shop.store(size), "verify", "--strict"),
        "clone": shop.clone,
    }
    for name, command in commands.items():
        ours, smaller = medians([command(HUGE), command(LARGE)], min(rounds, _SLOW_ROUNDS), warm_up=False)
        yield Row(
            f"`{name}` per object, {HUGE:,}",
            f"{ours * 1e6 / HUGE:.1f} µs",
            f"at {LARGE:,}: {smaller * 1e6 / LARGE:.1f} µs",
            (ours / HUGE) / (smaller / LARGE),
            1.3,
        )
    packs, index = _size(shop.store(HUGE), "*.pack"), _size(shop.store(HUGE), "index.sqlite")
    yield Row(f"index size, {HUGE:,}", f"{index / 1e6:.0f} MB", f"its packs: {packs / 1e6:.0f} MB", index / packs, None)


def _peaks(commands):
    for name, command in commands.items():
        yield Row(f"`{name}` peak memory, {HUGE:,}", "", "", peak_megabytes(command), 600, "MB")


def memory(shop, rounds):
    """Peak memory at 1,000,000 objects, and with a 2 GB blob."""
    store, out = shop.store(HUGE), shop.folder / "scratch-out"
    commands = {"add": shop.add(shop.lines(HUGE)), "clone": shop.clone(HUGE)}
    for words in ("verify", "status", "ls --kind all", "audit", "export --format jsonl"):
        commands[words] = shop.on(store, *words.split(), codes=(0, 1) if words == "audit" else (0,))
    commands["export --format parquet"] = shop.on(
        store, "export", "--format", "parquet", "-o", out.with_suffix(".parquet")
    )
    commands["push"] = shop.on(shop.copy(store), "push", out, before=lambda: remove(out))
    yield from _peaks(commands)
    blob, holder = shop.folder / "scratch-blob", shop.folder / "scratch-store"
    with open(blob, "wb") as file:
        rng = random.Random(1)
        file.writelines(rng.randbytes(10**6) for _ in range(2000))
    yield Row("2 GB blob in, peak memory", "", "", peak_megabytes(shop.add(blob, holder, "--blob")), 150, "MB")
    yield Row("2 GB blob out, peak memory", "", "", peak_megabytes(shop.on(holder, "cat", blob.name)), 150, "MB")
    os.remove(blob)
    remove(holder)


def rarer(shop, rounds):
    """Peak memory of the other commands that go through a whole set of 1,000,000."""
    store, out = shop.copy(shop.store(HUGE)), shop.folder / "scratch-out"
    shop.on(store, "add", shop.lines(CATALOG), "--ref", "other").run()

    def lose_index():
        for path in store.rglob("index.sqlite*"):
            path.unlink()

    commands = {
        "digest": shop.on(store, "digest", shop.lines(HUGE)),
        "bundle": shop.on(store, "bundle", out.with_suffix(".kibundle")),
        "diff": shop.on(store, "diff", "main", "other"),
        "compare": shop.on(store, "compare", "main", "other"),
        "export --format submission": shop.on(store, "export", "--format", "submission", "--project", "bench"),
        "site": shop.on(store, "site", out, before=lambda: remove(out)),
        "publish": shop.on(store, "publish", "public"),
        "gc --prune": shop.on(store, "gc", "--prune", before=shop.on(store, "ref", "delete", "other").run),
        "verify --repair": shop.on(store, "verify", "--repair", before=lose_index),
    }
    yield from _peaks(commands)
    remove(out)


def flat(shop, rounds):
    """Work on one run in a huge store and in a long history, against a small store."""
    originals = {
        "small": shop.small_store(),
        f"{HUGE:,} objects": shop.store(HUGE),
        f"{COMMITS:,} commits": shop.long_store(COMMITS),
    }
    stores = [shop.copy(path, f"scratch-flat-{at}") for at, path in enumerate(originals.values())]
    runs, file = shop.new_runs("added"), shop.folder / "scratch-run.json"

    def new_run():
        file.write_bytes(next(runs))

    def push(store):
        remove(mirror := store.with_name(f"{store.name}-mirror"))
        shop.on(store, "push", mirror).run()
        return shop.on(store, "push", mirror, before=shop.on(store, "add", file, before=new_run).run)

    commands = {
        "`add` of one run": lambda store: shop.on(store, "add", file, before=new_run),
        "`show`": lambda store: shop.on(store, "show", shop.group[0]),
        "`rank`": lambda store: shop.on(store, "rank", shop.group[0]),
        "`audit RUN`": lambda store: shop.on(store, "audit", shop.group[0]),
        "`push` of one run": push,
    }
    for name, command in commands.items():
        small, *others = medians([command(store) for store in stores], rounds * 2)
        for label, seconds in zip(list(originals)[1:], others, strict=True):
            yield Row(f"{name}, {label}", f"{seconds:.3g} s", f"small store: {small:.3g} s", seconds / small, 1.5)


SUITES = {suite.__name__: suite for suite in (catalog, reports, large, mirror, huge, flat, memory, rarer)}
