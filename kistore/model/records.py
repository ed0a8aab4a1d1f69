"""Records: objects with their entries, ready to be stored. Readers make them and a transaction takes them."""

from hashlib import sha256
from typing import Any

from kistore.model import facts, history
from kistore.model.canonical import ENCODER, beyond_bmp
from kistore.model.digests import from_raw
from kistore.model.facts import EntryFacts, Facts
from kistore.model.fields import Metadata
from kistore.model.history import Annotations
from kistore.model.manifest import Manifest

# The entry's facts, its line, the object's bytes, and the object's facts. A plain tuple, like `Facts`.
Record = tuple[EntryFacts, bytes, bytes, Facts]


def of_manifest(manifest: Manifest, annotations: Annotations | None = None) -> Record:
    raw = sha256(manifest.data).digest()
    metadata: Any = manifest.metadata
    line = None
    if isinstance(metadata, Metadata):
        name = metadata.name
        start = b'{"annotations":%b,' % ENCODER.encode(annotations) if annotations else b"{"
        line = b'%b"digest":"sha256:%b","metadata":%b,"type":"manifest"}' % (
            start,
            raw.hex().encode(),
            ENCODER.encode(metadata),
        )
    else:
        name = metadata["name"]
    if line is None or beyond_bmp(line):
        line = history.entry_line(from_raw(raw), "manifest", metadata, annotations)
    entry = (raw, "manifest", name, (annotations.upstream_id or "") if annotations else "")
    return entry, line, manifest.data, facts.of_manifest(manifest.kind, manifest.spec, manifest.data)


def of_bytes(kind: str, data: bytes, annotations: Annotations | None = None) -> Record:
    """A small blob, a statement or a signature; `kind` is the type. Raises `Invalid`."""
    line = history.entry_line(from_raw(sha256(data).digest()), kind, None, annotations)
    return facts.of_entry(history.read_entry(line)), line, data, facts.describe(kind, data)[0]


def digest(record: Record) -> str:
    return from_raw(record[0][0])


def kind(record: Record) -> str:
    return record[3][0]


def name(record: Record) -> str | None:
    return record[0][2] or None
