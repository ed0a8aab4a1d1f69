"""Bytes at rest: packs, store.json, the index, and the rules for changing them safely."""
