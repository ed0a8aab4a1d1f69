"""What `verify` finds, and the findings that its quick and its full check share."""

from kistore.errors import DamageError
from kistore.operations.findings import Finding
from kistore.operations.results import Result
from kistore.storage.pack_file import Contents, PackFile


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


def opened(pack: PackFile, result: Verified) -> Contents | None:
    code, cause = pack.outward_fault() or ("PACK_DAMAGED", None)
    try:
        contents = pack.contents()
    except DamageError as error:
        contents, cause = None, cause or error.message
    if cause:
        result.errors.append(Finding(code=code, message=f"{pack.label}: {cause}", pack=pack.name))
    return contents


def misnamed(pack: PackFile) -> Finding:
    return Finding(
        code="PACK_DAMAGED", message=f"{pack.label}: its bytes do not match the BLAKE3 sum in its name", pack=pack.name
    )
