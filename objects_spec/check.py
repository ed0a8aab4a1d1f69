"""Checks a kistore, or a mirror of one, from the specification alone: `python check.py FOLDER`.

It imports nothing of kistore, and needs blake3, cryptography, msgpack, rfc8785 and zstandard. It checks every
sum, digest, canonical form and signature, and that the history is whole. It does not check schemas or trust.
"""

import base64
import hashlib
import json
import struct
import sys
from pathlib import Path

import msgpack
import rfc8785
import zstandard
from blake3 import blake3
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

MAGIC = b"KIPACK\x00\x01"
MOST = 16 << 20


def require(holds, message):
    if not holds:
        raise ValueError(message)


def canonical(data):
    """The value of JSON bytes, which must be its RFC 8785 form. Every number is a double."""
    value = json.loads(data, parse_int=float)
    require(rfc8785.dumps(value) == data, "not in canonical form")
    return value


def read_state(root):
    data = (root / "store.json").read_bytes()
    state = json.loads(data)
    require(state["format"] == 1, f"format {state['format']} is not 1")
    stated = state.pop("checksum")
    require(blake3(rfc8785.dumps(state)).hexdigest() == stated, "its checksum does not match")
    return state


def read_pack(path, name, size):
    """Yields each object's type and digest, and its bytes unless it is a blob."""
    data = path.read_bytes()
    require(len(data) == size and blake3(data).hexdigest() == name, "its bytes do not match its name")
    length, directory_sum, magic = struct.unpack(">I32s8s", data[-44:])
    require(data[:8] == magic == MAGIC, "not a pack")
    packed = data[-44 - length : -44]
    require(blake3(packed).digest() == directory_sum, "its directory does not match its sum")
    directory = msgpack.unpackb(packed)
    end = 8 + sum(frame[2] for frame in directory["frames"])
    table = data[end : -44 - length]
    require(blake3(table).digest() == directory["table"], "its object table does not match its sum")
    rows = list(struct.iter_unpack(">32sI", msgpack.unpackb(table)))
    require(len(rows) == sum(frame[5] for frame in directory["frames"]), "its table and frames disagree")

    at, unread, objects = 8, iter(rows), []  # each: type, stated digest, hasher, bytes
    for kind, offset, stored, raw_size, frame_sum, count in directory["frames"]:
        frame = data[offset : offset + stored]
        require(offset == at and blake3(frame).digest() == frame_sum, f"the frame at {offset} is damaged")
        require(zstandard.frame_content_size(frame) == raw_size <= MOST, f"the frame at {offset} has a wrong size")
        raw, start, at = zstandard.decompress(frame), 0, at + stored
        if count == 0:  # It carries on the blob before it.
            require(objects and objects[-1][0] == kind == "blob", f"the frame at {offset} carries on nothing")
            objects[-1][2].update(raw)
            continue
        for digest, size in (next(unread) for _ in range(count)):
            piece, start = raw[start : start + size], start + size
            objects.append((kind, digest, hashlib.sha256(piece), None if kind == "blob" else piece))
        require(start == raw_size, f"the objects of the frame at {offset} do not fill it")
    for kind, digest, hasher, content in objects:
        require(hasher.digest() == digest, f"{kind} {digest.hex()} does not have its digest")
        yield kind, "sha256:" + digest.hex(), content


def named_by(kind, content):
    """The type and digest of each object that this one needs the store to hold."""
    if kind == "manifest":
        require(canonical(content).keys() == {"apiVersion", "kind", "spec"}, "not a manifest")
    elif kind == "listing":
        require(content.endswith(b"\n"), "it does not end in a newline")
        return [(entry["type"], entry["digest"]) for entry in map(canonical, content[:-1].split(b"\n"))]
    elif kind == "commit":
        commit = canonical(content)
        require(len(commit["parents"]) < 2 or not commit["batches"], "a merge has a batch")
        listings = [("listing", digest) for batch in commit["batches"] for digest in batch["listings"]]
        return [("commit", parent) for parent in commit["parents"]] + listings
    return []


def check_signature(content, statements):
    signature = canonical(content)
    if (payload := statements.get(signature["statement"])) is not None:
        signed = b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)
        try:
            load_ssh_public_key(signature["key"].encode()).verify(base64.b64decode(signature["signature"]), signed)
        except InvalidSignature:
            raise ValueError("it does not verify") from None


def check(root):
    """The number of objects, and the faults."""
    faults, needs, held = [], {}, {"statement": {}, "signature": {}}

    def attempt(what, function, *arguments):
        try:
            return function(*arguments)
        except (ValueError, KeyError, TypeError, AttributeError, OSError, struct.error, zstandard.ZstdError) as error:
            faults.append(f"{what}: {error}")

    if (state := attempt("store.json", read_state, root)) is None:
        return 0, faults
    for pack in state["packs"]:
        path = root / "packs" / f"{pack['name']}.pack"
        for kind, digest, content in attempt(path.name, list, read_pack(path, pack["name"], pack["size"])) or []:
            needs[kind, digest] = attempt(f"{kind} {digest}", named_by, kind, content) or []
            if kind in held:
                held[kind][digest] = content
    for digest, content in held["signature"].items():
        attempt(f"signature {digest}", check_signature, content, held["statement"])

    waiting = [("commit", ref["commit"]) for ref in state["refs"].values()]
    waiting += [each for each in needs if each[0] == "commit"]
    seen = set()
    while waiting:
        if (wanted := waiting.pop()) not in seen:
            seen.add(wanted)
            waiting += needs.get(wanted, [])
    return len(needs), faults + [f"{kind} {digest} is missing" for kind, digest in sorted(seen - needs.keys())]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    count, found = check(folder / ".kistore" if (folder / ".kistore").is_dir() else folder)
    for fault in found:
        print(ascii(fault)[1:-1])
    print(f"{'FAILED' if found else 'OK'}: {count} objects, {len(found)} faults")
    sys.exit(bool(found))
