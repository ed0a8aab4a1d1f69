"""A store written by the first release. Every later one must open it whole, so it is never written again."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kistore
from tests.builders import blob_digest, project, stream
from tests.support import ROOT

HERE = Path(__file__).parent
#: What that release showed: ref, digest, kind, name, and for a run its key, rank, exclusion and level.
EXPECTED = [json.loads(line) for line in (HERE / "expected.jsonl").read_text().splitlines()]


@pytest.fixture
def old(tmp_path):
    return kistore.Store(shutil.copytree(HERE / "store", tmp_path / "old/.kistore"), trust=HERE / "trust.toml")


def members(store, ref):
    def row(item):
        is_run = isinstance(item, kistore.RunItem)
        return [
            ref,
            item.digest,
            item.kind,
            item.name,
            *([item.comparison_key, item.rank, item.excluded, item.evidence] if is_run else []),
        ]

    return sorted(map(row, store.ls(kind="all", ref=ref)))


def test_it_opens_whole(old):
    checked = old.verify()
    assert (checked.errors, [each.code for each in checked.warnings]) == ([], ["UNKNOWN_FIELD"])
    assert [row for ref in old.ref_list() for row in members(old, ref.name)] == EXPECTED
    assert all(blob_digest(old.cat(digest, ref=ref)) == digest for ref, digest, *_ in EXPECTED)
    assert old.cat("long.bin") == bytes(range(256)) * 9000
    assert old.show("p").manifest["metadata"]["title"] == "Shown"
    assert old.show("upstream-1").origin.annotations["source"]["license"] == "CC0-1.0"


def test_its_signatures_corrections_and_seal_hold(old, tmp_path):
    assert old.show("rmsnorm-2048-triton").evidence == "verified"
    assert [old.show(name).excluded for name in ("rmsnorm-2048-compiled", "rmsnorm-16-triton")] == [
        "RETRACTED",
        "SUPERSEDED",
    ]
    kistore.Store.clone(
        HERE / "store", tmp_path / "clone", ref="public", publisher=HERE / "publisher.pub", origin="format-1"
    )
    assert members(kistore.Store(tmp_path / "clone", trust=HERE / "trust.toml"), "public") == [
        row for row in EXPECTED if row[0] == "public"
    ]


def test_it_can_be_written_and_folded(old):
    old.add(stream(project("new")), ref="side")
    old.gc(prune=True)
    assert old.verify().ok
    assert members(old, "main") == [row for row in EXPECTED if row[0] == "main"]


def test_the_independent_checker_agrees():
    subprocess.run([sys.executable, ROOT / "objects_spec/check.py", HERE / "store"], check=True, capture_output=True)
