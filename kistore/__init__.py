"""A content-addressed store for benchmark evidence. Only what `__all__` names is public."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from kistore.errors import CheckError, DamageError, Fault, InputError, KistoreError, NotFoundError, StoreError
    from kistore.model.reporter import Reporter
    from kistore.store import Store

__all__ = [
    "CheckError",
    "DamageError",
    "Fault",
    "InputError",
    "KistoreError",
    "NotFoundError",
    "Reporter",
    "Store",
    "StoreError",
]

_HOMES = {"Store": "store", "Reporter": "model.reporter"}


def __getattr__(name: str) -> Any:
    """Each name is imported when first used, so that a command loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'kistore' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kistore.{_HOMES.get(name, 'errors')}"), name)
