"""Statements and signatures, as far as storage needs to know them."""

import msgspec

from kistore.model.problems import Invalid, Problem


def subjects(kind: str, data: bytes) -> list[str]:
    """The digests that a statement or signature is about. Raises `Invalid` unless it is well formed."""
    try:
        value = msgspec.json.decode(data)
        if kind == "signature":
            return [value["statement"]]
        return ["sha256:" + subject["digest"]["sha256"] for subject in value["subject"]]
    except (ValueError, KeyError, TypeError) as error:
        raise Invalid(Problem((), f"not a {kind}: {error}")) from None
