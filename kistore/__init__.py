"""A content-addressed store for benchmark evidence. Only what `__all__` names is public."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from kistore.errors import CheckError, DamageError, Fault, InputError, KistoreError, NotFoundError, StoreError
    from kistore.model.reporter import Reporter
    from kistore.operations.add import Added
    from kistore.operations.attesting import Attested
    from kistore.operations.audit_results import Audit, AuditFinding
    from kistore.operations.cite import Citation
    from kistore.operations.compare_results import RunComparison, SetComparison
    from kistore.operations.digest import Digested
    from kistore.operations.exported import Exported
    from kistore.operations.findings import Finding
    from kistore.operations.gc import Collected
    from kistore.operations.items import Item, RunItem
    from kistore.operations.log import Difference, LoggedCommit
    from kistore.operations.publish import Published, Sealed
    from kistore.operations.rank import RankedRun, Ranking
    from kistore.operations.record import Recorded
    from kistore.operations.refs import Merged, NamedRef
    from kistore.operations.show import Shown, ShownRun
    from kistore.operations.site import Site
    from kistore.operations.status import Status
    from kistore.operations.sync.results import Bundled, Remote, Transferred
    from kistore.operations.trusting import Key, ListedKey, TrustEdited
    from kistore.operations.verify import Verified
    from kistore.store import Store

__all__ = [
    "Added",
    "Attested",
    "Audit",
    "AuditFinding",
    "Bundled",
    "CheckError",
    "Citation",
    "Collected",
    "DamageError",
    "Difference",
    "Digested",
    "Exported",
    "Fault",
    "Finding",
    "InputError",
    "Item",
    "Key",
    "KistoreError",
    "ListedKey",
    "LoggedCommit",
    "Merged",
    "NamedRef",
    "NotFoundError",
    "Published",
    "RankedRun",
    "Ranking",
    "Recorded",
    "Remote",
    "Reporter",
    "RunComparison",
    "RunItem",
    "Sealed",
    "SetComparison",
    "Shown",
    "ShownRun",
    "Site",
    "Status",
    "Store",
    "StoreError",
    "Transferred",
    "TrustEdited",
    "Verified",
]

_HOMES = {
    "errors": "CheckError DamageError Fault InputError KistoreError NotFoundError StoreError",
    "model.reporter": "Reporter",
    "operations.add": "Added",
    "operations.attesting": "Attested",
    "operations.audit_results": "Audit AuditFinding",
    "operations.cite": "Citation",
    "operations.compare_results": "RunComparison SetComparison",
    "operations.digest": "Digested",
    "operations.exported": "Exported",
    "operations.findings": "Finding",
    "operations.gc": "Collected",
    "operations.items": "Item RunItem",
    "operations.log": "Difference LoggedCommit",
    "operations.publish": "Published Sealed",
    "operations.rank": "RankedRun Ranking",
    "operations.record": "Recorded",
    "operations.refs": "Merged NamedRef",
    "operations.show": "Shown ShownRun",
    "operations.site": "Site",
    "operations.status": "Status",
    "operations.sync.results": "Bundled Remote Transferred",
    "operations.trusting": "Key ListedKey TrustEdited",
    "operations.verify": "Verified",
    "store": "Store",
}


def __getattr__(name: str) -> Any:
    """Each name is imported when first used, so that a command loads only what it needs."""
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(f"kistore.{module}"), name)
    raise AttributeError(f"module 'kistore' has no attribute {name!r}")
