"""Harms and forges packs. It follows the specification, and uses none of kistore's own pack code."""

import contextlib
import hashlib
import json
import struct

import msgpack
import rfc8785
import zstandard
from blake3 import blake3

MAGIC = b"KIPACK\x00\x01"


def packs(store):
    return [store.path / "packs" / f"{pack['name']}.pack" for pack in read_state(store)["packs"]]


def only_pack(store):
    (pack,) = packs(store)
    return pack


def flip(path, at, bit=0):
    data = bytearray(path.read_bytes())
    data[at] ^= 1 << bit
    path.write_bytes(data)


def read_state(store):
    return json.loads((store.path / "store.json").read_bytes())


def write_state(store, **changes):
    state = {**read_state(store), **changes}
    del state["checksum"]
    state["checksum"] = blake3(rfc8785.dumps(state)).hexdigest()
    (store.path / "store.json").write_bytes(rfc8785.dumps(state) + b"\n")


def directory(data):
    (length,) = struct.unpack(">I", data[-44:-40])
    return msgpack.unpackb(data[-44 - length : -44])


def objects(path):
    """The type, digest and bytes of each. No blob may be long."""
    data, found = path.read_bytes(), []
    frames = directory(data)["frames"]
    at = frames[-1][1] + frames[-1][2] + 5
    for kind, offset, size, _, _, count in frames:
        raw = zstandard.decompress(data[offset : offset + size])
        for _ in range(count):
            digest, length = struct.unpack_from(">32sI", data, at)
            found.append((kind, digest, raw[:length]))
            raw, at = raw[length:], at + 36
    return found


def forged(members, alter=lambda directory: None):
    """A pack with correct sums, and a frame for each object."""
    body, frames, rows, commits = MAGIC, [], b"", []
    for kind, digest, content in members:
        stored = zstandard.compress(content)
        frames.append([kind, len(body), len(stored), len(content), blake3(stored).digest(), 1])
        body, rows = body + stored, rows + struct.pack(">32sI", digest, len(content))
        if kind == "commit":
            with contextlib.suppress(ValueError, KeyError, TypeError):  # A broken one is stored, and not in the footer.
                commits.append([digest, [bytes.fromhex(parent[7:]) for parent in json.loads(content)["parents"]]])
    table = struct.pack(">BI", 0xC6, len(rows)) + rows
    fields = {"commits": commits, "frames": frames, "nonce": b"0" * 16, "table": blake3(table).digest()}
    alter(fields)
    packed = msgpack.packb(fields)
    return body + table + packed + struct.pack(">I32s8s", len(packed), blake3(packed).digest(), MAGIC)


def install(store, data, *, replacing=False, **changes):
    name = blake3(data).hexdigest()
    (store.path / "packs" / f"{name}.pack").write_bytes(data)
    kept = [] if replacing else read_state(store)["packs"]
    write_state(store, packs=[*kept, {"name": name, "size": len(data)}], **changes)


def rewrite(store, old, new, *, rename=False):
    """Edits objects as a careful forger would, with every sum made good. With `rename`, their digests too."""
    edited = [(kind, digest, content.replace(old, new)) for kind, digest, content in objects(only_pack(store))]
    if rename:
        edited = [(kind, hashlib.sha256(content).digest(), content) for kind, _, content in edited]
    install(store, forged(edited), replacing=True)


def commit_raw(store, members):
    """Commits objects, each a type and bytes, that `add` might refuse. Returns their digests."""

    def named(content):
        return "sha256:" + hashlib.sha256(content).hexdigest()

    entries = [
        {"digest": named(content), "type": kind, **({"metadata": {"name": "raw"}} if kind == "manifest" else {})}
        for kind, content in members
    ]
    listing = b"".join(rfc8785.dumps(entry) + b"\n" for entry in entries)
    batch = {"listings": [named(listing)], "source": {"format": "test", "name": "raw", "readerVersion": 1}}
    parents = [ref["commit"] for name, ref in read_state(store)["refs"].items() if name == "main"]
    commit = rfc8785.dumps(
        {"author": "", "batches": [batch], "message": "", "parents": parents, "time": "2026-01-01T00:00:00Z"}
    )
    everything = [*members, ("listing", listing), ("commit", commit)]
    pack = forged([(kind, hashlib.sha256(content).digest(), content) for kind, content in everything])
    install(store, pack, refs={"main": {"commit": named(commit)}})
    return [entry["digest"] for entry in entries]
